#include "record/thread_totals.hpp"

#include "calls/error_names.hpp"
#include "record/slowest.hpp"

namespace cutrace {
namespace {

void add_duration(CallStatsBlock& stats, uint64_t duration_ns) {
  const auto duration = static_cast<double>(duration_ns);
  stats.histogram.record(duration_ns);
  add(stats.total_ns, duration_ns);
  add(stats.total_squares, duration * duration);
  lower_to(stats.min_ns, duration_ns);
  raise_to(stats.max_ns, duration_ns);
}

}  // namespace

ThreadTotals::ThreadTotals(CallTotals& totals, EventRing& ring)
    : totals_(totals),
      memory_(totals.account.header().memory),
      account_(totals.account.id()),
      block_(totals.account.append<ThreadBlock>(Need::detail, [](ThreadBlock&) {})),
      events_(ring, totals.account),
      sites_(totals),
      cells_(totals) {
  if (block_ == nullptr) {
    block_ = &spare_block_;
    add_shared(totals.account.losses().table_entries, 1);
  }
}

void ThreadTotals::pass_to(uint32_t tid) {
  if (account_ != totals_.account.id()) {
    account_ = totals_.account.id();
    events_.leave_chunk();
    cells_.restart();
  }
  tid_ = tid;
  store(block_->tid, tid);
  events_.set_thread(tid);
}

[[gnu::cold, gnu::noinline]] void ThreadTotals::ask_for_stats(const CallType& type) {
  Stats& stats = stats_[type.id];
  stats.block = totals_.own_stats(type);
  stats.shared = stats.block == nullptr;
  if (stats.shared) stats.block = totals_.shared_stats(type);
  stats.asked = true;
}

[[gnu::cold, gnu::noinline]] void ThreadTotals::keep_slow(CallStatsBlock& stats,
                                                          const CurrentCall& call,
                                                          uint64_t duration_ns, Ref site) const {
  const auto slot = keep_if_slow(stats.slowest, {call.start_ns, duration_ns, call.startup_ns,
                                                 call.bytes, id(), call.correlation});
  if (slot) store(stats.slow_sites[*slot], site);
  store(stats.slow_floor_ns, shortest_of(stats.slowest).duration_ns);
}

inline void ThreadTotals::count(CallStatsBlock& stats, const CurrentCall& call,
                                const Outcome& outcome, Ref site) const {
  const uint64_t duration_ns = outcome.duration_ns;
  add_duration(stats, duration_ns);
  if (call.startup_ns != 0) [[unlikely]] {
    add(stats.startup_ns, call.startup_ns);
  }
  if (is_error(outcome.result)) add(stats.errors, 1);
  if (outcome.submits && totals_.has_gpu_records()) add(stats.records_expected, 1);
  if (duration_ns > stats.slow_floor_ns) [[unlikely]] {
    keep_slow(stats, call, duration_ns, site);
  }
  add(stats.count, 1);
}

[[gnu::cold, gnu::noinline]] void ThreadTotals::count_shared(CallStatsBlock* stats,
                                                             const CurrentCall& call,
                                                             Outcome outcome, Ref site) const {
  if (stats == nullptr) return add_shared(totals_.account.losses().calls, 1);
  const std::lock_guard lock(totals_.shared_stats_mutex);
  count(*stats, call, outcome, site);
}

inline Ref ThreadTotals::count_in_cell(const CallType& type, bool is_launch, Ref work,
                                       uint64_t start_ns, uint64_t duration_ns) {
  const auto live = [&](MemoryKind kind) { return load(memory_[static_cast<size_t>(kind)].live); };
  return cells_.record(
      type, is_launch,
      {work, live(MemoryKind::managed), live(MemoryKind::pinned), start_ns, duration_ns});
}

void ThreadTotals::record_repeat(const CallType& type, const Repeat& repeat, uint64_t start_ns,
                                 uint64_t duration_ns, uint64_t bytes) {
  const bool is_launch = type.category == Category::launch;
  add(repeat.site->total_ns, duration_ns);
  add(repeat.site->count, 1);
  if (bytes != 0) add(repeat.site->bytes, bytes);
  add_duration(*repeat.stats, duration_ns);
  add(repeat.stats->count, 1);
  const Ref cell = is_launch || is_sync(type.scope)
                       ? count_in_cell(type, is_launch, repeat.subject, start_ns, duration_ns)
                       : 0;
  events_.write_call(
      CallEvent::pack(start_ns, duration_ns, type.id, 0, is_launch ? repeat.subject : 0,
                      repeat.site_ref, repeat.outcome, repeat.device, type.scope, type.drains,
                      is_launch),
      is_launch ? 0 : cell);
}

Ref ThreadTotals::record(const CurrentCall& call, const Outcome& outcome, const CauseJudge& judge) {
  const CallType& type = *call.type;
  const Ref site = outcome.has_site ? sites_.count(call, outcome, judge) : 0;
  if (const Stats& stats = stats_[type.id]; stats.shared) [[unlikely]] {
    count_shared(stats.block, call, outcome, site);
  } else {
    count(*stats.block, call, outcome, site);
  }

  Ref cell = 0;
  if ((outcome.submits || (is_sync(call.scope) && outcome.result == 0)) && call.startup_ns == 0) {
    cell = count_in_cell(type, outcome.submits, call.subject, call.start_ns, outcome.duration_ns);
  }
  const bool is_launch = outcome.submits || type.category == Category::launch;
  const uint32_t subject = is_launch                              ? call.subject
                           : call.scope == WaitScope::sync_stream ? call.stream
                           : call.is_elsewhere                    ? 0
                                                                  : call.context;
  events_.write_call(
      CallEvent::pack(call.start_ns, outcome.duration_ns, type.id, call.correlation, subject, site,
                      CallEvent::outcome_of(outcome.result, call.stream_handle), call.device,
                      call.scope, call.drains, outcome.submits),
      outcome.submits ? 0 : cell);
  if (outcome.result != 0) [[unlikely]] {
    if (is_error(outcome.result)) totals_.count_error(type, outcome.result);
  } else if (!is_launch &&
             (type.category == Category::allocate || type.category == Category::free) &&
             totals_.has_gpu_records()) {
    record_memory(call);
  }
  return site;
}

void ThreadTotals::record_memory(const CurrentCall& call) {
  if (call.bytes == 0 || call.captured) return;
  const MemoryTotals& totals = memory_[static_cast<size_t>(call.memory)];
  events_.write(MemoryEvent{.kind = call.memory,
                            .frees = call.type->category == Category::free,
                            .correlation = call.correlation,
                            .start_ns = call.start_ns,
                            .address = call.address,
                            .bytes = call.bytes,
                            .live = load(totals.live),
                            .live_bytes = load(totals.live_bytes)});
}

void ThreadTotals::count_range(RangeStyle style, Ref name, uint64_t start_ns, uint64_t end_ns) {
  if (!sites_.count_range(style, name, end_ns - start_ns)) return;
  events_.write(RangeEvent{.style = style, .name = name, .start_ns = start_ns, .end_ns = end_ns});
}

}  // namespace cutrace
