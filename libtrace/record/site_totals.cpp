#include "record/site_totals.hpp"

namespace cutrace {
namespace {

// Ranges that are named by their iteration must not use up the room for other sites.
constexpr size_t max_sites_with_ranges = max_sites / 2;

FlatMap<SiteBlock*>::Key key_of(const CurrentCall& call, Cause cause, StackRef stack, Ref range) {
  return {uint64_t{stack} << 32 | call.subject,
          uint64_t{range} << 32 | uint64_t{call.type->id} << 16 | uint64_t{call.device} << 8 |
              static_cast<uint64_t>(cause)};
}

}  // namespace

[[gnu::cold, gnu::noinline]] SiteBlock* SiteTotals::new_site(const CurrentCall& call, Cause cause,
                                                             StackRef stack, Ref range) {
  if (range != 0 && (out_of_room_ || totals_.sites_made >= max_sites_with_ranges)) {
    range = 0;
    if (SiteBlock* plain = sites_.find(key_of(call, cause, stack, 0))) return plain;
  }
  SiteBlock* site = nullptr;
  if (!out_of_room_ && totals_.sites_made++ < max_sites) {
    site = totals_.account.append<SiteBlock>(Need::optional, [&](SiteBlock& fresh) {
      fresh.call = call.type->id;
      fresh.cause = cause;
      fresh.device = call.device;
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
  add_shared(totals_.account.losses().table_entries, 1);
  return cause != Cause::none ? placeless_site(*call.type, call.device, cause) : nullptr;
}

// Findings are sums over causes, so a call that has one is counted even where its line cannot be.
SiteBlock* SiteTotals::placeless_site(const CallType& type, DeviceId device, Cause cause) {
  const auto key = key_of({.type = &type, .device = device}, cause, 0, 0);
  SiteBlock* site = sites_.find(key);
  if (site != nullptr || totals_.placeless_sites_made++ >= max_placeless_sites) return site;
  const bool waited = cause == Cause::behind_launches || cause == Cause::readback;
  site = totals_.account.append<SiteBlock>(waited ? Need::waits : Need::essential,
                                           [&](SiteBlock& fresh) {
                                             fresh.call = type.id;
                                             fresh.cause = cause;
                                             fresh.device = device;
                                           });
  if (site != nullptr) sites_.insert(key, site);
  return site;
}

Ref SiteTotals::count(const CurrentCall& call, const Outcome& outcome, const CauseJudge& judge) {
  SiteBlock* site = sites_.find(key_of(call, outcome.cause, outcome.stack, outcome.range));
  if (site == nullptr) [[unlikely]] {
    site = new_site(call, outcome.cause, outcome.stack, outcome.range);
    if (site == nullptr) return 0;
  }
  add(site->total_ns, outcome.duration_ns);
  add(site->count, 1);
  if (!outcome.submits) {
    add(site->bytes, outcome.cause == Cause::pool_refill ? judge.pool_lost_bytes : call.bytes);
    if (outcome.cause == Cause::behind_launches) {
      for (size_t i = 0; i < kept_unsynced; ++i) store(site->unsynced[i], judge.unsynced[i]);
    }
  }
  return totals_.account.writer.ref_of(site);
}

bool SiteTotals::count_range(RangeStyle style, Ref text, uint64_t duration_ns) {
  const FlatMap<RangeBlock*>::Key key{text, static_cast<uint64_t>(style)};
  RangeBlock* block = ranges_.find(key);
  if (block == nullptr && text != 0 && !out_of_room_ && totals_.sites_made++ < max_sites) {
    block = totals_.account.append<RangeBlock>(Need::optional, [&](RangeBlock& fresh) {
      fresh = {fresh.header, text, style, {}, 0, 0, UINT64_MAX, 0};
    });
    if (block != nullptr) ranges_.insert(key, block);
  }
  if (block == nullptr) {
    add_shared(totals_.account.losses().table_entries, 1);
    return false;
  }
  add(block->total_ns, duration_ns);
  lower_to(block->min_ns, duration_ns);
  raise_to(block->max_ns, duration_ns);
  add(block->count, 1);
  return true;
}

}  // namespace cutrace
