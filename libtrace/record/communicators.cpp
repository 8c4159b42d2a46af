#include "record/communicators.hpp"

#include <bit>

#include "record/recorder.hpp"
#include "support/clock.hpp"
#include "support/minus.hpp"

namespace cutrace {

Communicator* Communicators::add(uint64_t id, std::string_view name, uint32_t rank,
                                 uint32_t ranks) {
  const std::lock_guard lock(mutex_);
  CommunicatorBlock* block = nullptr;
  if (all_.size() < CommunicatorBlock::most) {
    const Ref text = process_.writer.intern(name.substr(0, max_range_name_bytes));
    block = process_.account.append<CommunicatorBlock>(Need::detail, [&](CommunicatorBlock& fresh) {
      fresh.id = id;
      fresh.rank = rank;
      fresh.ranks = ranks;
      fresh.name = text;
    });
  }
  if (block != nullptr) return &all_.emplace_back(process_, *block);
  add_shared(process_.account.losses().table_entries, 1);
  return nullptr;
}

void Communicator::count(const CollectiveCall& call, Ref range) {
  const FlatMap<CollectiveSiteBlock*>::Key key{call.stack, static_cast<uint64_t>(call.kind)};
  CollectiveSiteBlock* site = sites_.find(key);
  if (site == nullptr && process.communicators.sites_made++ < CollectiveSiteBlock::most) {
    site = process.account.append<CollectiveSiteBlock>(Need::detail, [&](auto& fresh) {
      fresh = {fresh.header, id_, rank_, call.stack, range, call.kind, {}, 0, 0};
    });
    if (site != nullptr) sites_.insert(key, site);
  }
  if (site == nullptr) return add_shared(process.account.losses().table_entries, 1);
  store(site->range, range);
  add(site->bytes, call.bytes);
  add(site->count, 1);
}

void Communicator::number(const CollectiveCall& call, uint32_t tid, uint64_t time_ns) {
  const uint64_t gap_ns = called_ > 0 ? minus(time_ns, last_ns_) : 0;
  usual_gap_ns_ = usual_gap_ns_ == 0 ? gap_ns : (63 * usual_gap_ns_ + gap_ns) / 64;
  last_ns_ = time_ns;
  publish_words(&block_.recent[++called_ % CommunicatorBlock::kept], call);
  raise_to(block_.longest_gap_ns, gap_ns);
  store(block_.tid, tid);
  store(block_.last_ns, time_ns);
  publish(block_.called, called_);
}

// The numbers go on outside the recording window, since all ranks must agree on them.
void Communicator::called(ThreadRecorder& thread, Collective kind, uint64_t bytes) {
  const bool has_shares = kind == Collective::all_gather || kind == Collective::reduce_scatter;
  const CollectiveCall call{has_shares ? bytes * ranks_ : bytes,
                            thread.origin.walker().python_or_native(static_cast<uint64_t>(kind)),
                            kind};
  const uint64_t time_ns = now_ns();
  const bool is_numbered = kind < Collective::all_to_all;
  const std::lock_guard lock(mutex_);
  if (is_numbered) number(call, thread.id(), time_ns);
  if (process.window.contains(time_ns)) count(call, thread.origin.range());
  if (unlaunched_.calls++ == 0) {
    unlaunched_.kind = kind;
    unlaunched_.stack = call.stack;
    unlaunched_.number = is_numbered ? called_ : 0;
  }
  unlaunched_.bytes += call.bytes;
}

// Ranks can be compared only on the collectives that they all have timed. So the number decides,
// and a rank that times fewer takes some of those that the others take.
bool Communicator::is_to_be_timed(uint64_t number) const {
  constexpr uint64_t apart_ns = 8'000'000;
  const uint64_t one_in = std::bit_ceil(1 + apart_ns / std::max<uint64_t>(usual_gap_ns_, 1000));
  return number != 0 && (number * 0x9e3779b97f4a7c15 >> 32) < (uint64_t{1} << 32) / one_in;
}

void Communicator::before_launch(ThreadRecorder& thread) {
  const std::lock_guard lock(mutex_);
  if (process.probe.is_on() && is_to_be_timed(unlaunched_.number)) thread.timer.time_next();
  unlaunched_.start_ns = now_ns();
}

void Communicator::after_launch(ThreadRecorder& thread) {
  const std::lock_guard lock(mutex_);
  CollectiveEvent event = std::exchange(unlaunched_, {});
  if (event.calls == 0 || !process.window.contains(event.start_ns)) return;
  event.end_ns = now_ns();
  event.communicator = id_;
  event.rank = rank_;
  thread.totals().write(event);
}

void Communicator::end() {
  const std::lock_guard lock(mutex_);
  store(block_.ended_ns, now_ns());
}

}  // namespace cutrace
