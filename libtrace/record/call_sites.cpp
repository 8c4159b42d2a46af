#include "record/call_sites.hpp"

#include "record/recorder.hpp"

namespace cutrace {
namespace {

// Quick launches get Python's frames only now and then. A prime, so that a loop's launches take
// turns.
constexpr uint32_t python_every = 61;

// Ranges that are named by their iteration must not use up the room for other sites.
constexpr size_t max_sites_with_ranges = max_sites / 2;

FlatMap<SiteBlock*>::Key key_of(const CurrentCall& call, Cause cause, Ref stack, Ref range) {
  return {uint64_t{stack} << 32 | call.subject,
          uint64_t{range} << 32 | uint64_t{call.type->id} << 8 | static_cast<uint64_t>(cause)};
}

}  // namespace

CallSites::CallSites(Recorder& process)
    : process_(process), writer_(process.writer), walker_(process.stacks) {}

[[gnu::cold, gnu::noinline]] SiteBlock* CallSites::new_site(const CurrentCall& call, Cause cause,
                                                            Ref stack, Ref range) {
  if (range != 0 && (out_of_room_ || process_.sites_made >= max_sites_with_ranges)) {
    range = 0;
    if (SiteBlock* plain = sites_.find(key_of(call, cause, stack, 0))) return plain;
  }
  SiteBlock* site = nullptr;
  if (!out_of_room_ && process_.sites_made++ < max_sites) {
    site = writer_.append<SiteBlock>(Need::optional, [&](SiteBlock& fresh) {
      fresh.call = call.type->id;
      fresh.cause = cause;
      fresh.stack = stack;
      fresh.range = range;
      fresh.subject = call.subject;
    });
  }
  out_of_room_ = site == nullptr;
  if (!out_of_room_) {
    sites_.insert(key_of(call, cause, stack, range), site);
    return site;
  }
  add_shared(process_.losses().table_entries, 1);
  return cause != Cause::none ? placeless_site(*call.type, cause) : nullptr;
}

// Findings are sums over causes, so a call that has one is counted even where its line cannot be.
SiteBlock* CallSites::placeless_site(const CallType& type, Cause cause) {
  const auto key = key_of({.type = &type}, cause, 0, 0);
  SiteBlock* site = sites_.find(key);
  if (site != nullptr || process_.placeless_sites_made++ >= max_placeless_sites) return site;
  const bool waited = cause == Cause::behind_launches || cause == Cause::readback;
  site = writer_.append<SiteBlock>(waited ? Need::waits : Need::essential, [&](SiteBlock& fresh) {
    fresh.call = type.id;
    fresh.cause = cause;
  });
  if (site != nullptr) sites_.insert(key, site);
  return site;
}

inline SiteBlock* CallSites::count(const CurrentCall& call, Cause cause, Ref stack,
                                   uint64_t duration_ns) {
  const Ref enclosing = range();
  SiteBlock* site = sites_.find(key_of(call, cause, stack, enclosing));
  if (site == nullptr) [[unlikely]] {
    site = new_site(call, cause, stack, enclosing);
    if (site == nullptr) return nullptr;
  }
  add(site->total_ns, duration_ns);
  add(site->count, 1);
  return site;
}

Ref CallSites::launch(const CurrentCall& call, Cause cause, uint64_t duration_ns) {
  Ref stack = walker_.native(call.subject, call.in_runtime);
  if (until_python_-- == 0 || duration_ns >= slow_call_ns) [[unlikely]] {
    until_python_ = std::min(until_python_, python_every - 1);
    stack = walker_.with_python(stack);
  }
  const SiteBlock* site = count(call, cause, stack, duration_ns);
  return site != nullptr ? writer_.ref_of(site) : 0;
}

[[gnu::noinline, gnu::flatten]] Ref CallSites::other(const CurrentCall& call, Cause cause,
                                                     uint64_t duration_ns,
                                                     const CauseJudge& judge) {
  const bool is_sync = call.type->category == Category::sync;
  // The sync that completes a read-back is put down to the copy's line.
  const Ref stack = is_sync && cause == Cause::readback ? readback_stack_
                    : call.stack != 0                   ? call.stack
                                                        : whole_stack(call);
  if (cause == Cause::queued_readback) readback_stack_ = stack;
  SiteBlock* site = count(call, cause, stack, duration_ns);
  if (site == nullptr) return 0;
  add(site->bytes, cause == Cause::pool_refill ? judge.pool_lost_bytes : call.bytes);
  if (cause == Cause::behind_launches) {
    for (size_t i = 0; i < kept_unsynced; ++i) store(site->unsynced[i], judge.unsynced[i]);
  }
  return writer_.ref_of(site);
}

[[gnu::cold, gnu::noinline]] Ref CallSites::name_of(const RangeName& name) {
  const FlatMap<Ref>::Key key{reinterpret_cast<uintptr_t>(&name), 0};
  Ref ref = range_names_.find(key);
  if (ref == 0 && !out_of_room_) {
    ref = writer_.intern(name.text, Need::optional);
    out_of_room_ = ref == 0;
    if (ref != 0) range_names_.insert(key, ref);
  }
  return ref;
}

void CallSites::count_range(RangeStyle style, const RangeName& name, uint64_t start_ns,
                            uint64_t end_ns, EventWriter& events) {
  const Ref text = name_of(name);
  const FlatMap<RangeBlock*>::Key key{text, static_cast<uint64_t>(style)};
  RangeBlock* block = ranges_.find(key);
  if (block == nullptr && text != 0 && !out_of_room_ && process_.sites_made++ < max_sites) {
    block = writer_.append<RangeBlock>(Need::optional, [&](RangeBlock& fresh) {
      fresh = {fresh.header, text, style, {}, 0, 0, UINT64_MAX, 0};
    });
    if (block != nullptr) ranges_.insert(key, block);
  }
  if (block == nullptr) return add_shared(process_.losses().table_entries, 1);
  add(block->total_ns, end_ns - start_ns);
  lower_to(block->min_ns, end_ns - start_ns);
  raise_to(block->max_ns, end_ns - start_ns);
  add(block->count, 1);
  events.write(RangeEvent{.style = style, .name = text, .start_ns = start_ns, .end_ns = end_ns});
}

}  // namespace cutrace
