#include "memory/holdings.hpp"

#include "memory/live_count.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

FlatMap<HeldSiteBlock*>::Key site_key(const Holdings::Item& item, StackRef stack) {
  return {stack, static_cast<uint64_t>(item.kind) << 8 | item.device};
}

}  // namespace

// A leak sets a new record in every step. So the growth is taken to last for twice as long as it
// took to set this one.
void Holdings::Pace::count_one_more() {
  constexpr uint64_t briefest = 8192, longest = 262'144;
  ++made;
  if (++live > most) {
    const uint64_t took = made - std::exchange(made_at_most, made);
    growing_until = std::max(growing_until, made + std::clamp(2 * took, briefest, longest));
    most = live;
  }
  is_growing.store(made < growing_until, std::memory_order_relaxed);
}

HeldSiteBlock* Holdings::site_for(const Item& item, StackRef stack) {
  HeldSiteBlock* known = by_stack_.find(site_key(item, stack));
  return known != nullptr ? known : new_site(item, stack);
}

// Past the limit, all share the site that has no stack.
[[gnu::cold, gnu::noinline]] HeldSiteBlock* Holdings::new_site(const Item& item, StackRef stack) {
  if (stack != 0 && !has_room_) return site_for(item, 0);
  sites_.reserve(std::bit_ceil(sites_.size() + 1));
  auto* site = account_.append<HeldSiteBlock>(stack != 0 ? Need::optional : Need::detail,
                                              [&](HeldSiteBlock& fresh) {
                                                fresh.stack = stack;
                                                fresh.kind = item.kind;
                                                fresh.device = item.device;
                                              });
  if (site != nullptr) {
    sites_.push_back(site);
    by_stack_.insert(site_key(item, stack), site);
  }
  if (has_room_ && (site == nullptr || sites_.size() >= HeldSiteBlock::most_with_stack)) {
    has_room_ = false;
    add_shared(account_.losses().table_entries, 1);
  }
  return site != nullptr || stack == 0 ? site : site_for(item, 0);
}

HeldSiteBlock* Holdings::stackless_site(const Item& tensor) {
  HeldSiteBlock*& site = caches_[tensor.device].stackless;
  if (site == nullptr) [[unlikely]] {
    site = site_for(tensor, 0);
  }
  return site;
}

// A small tensor shifts the series by too little to be worth the clock each time.
uint64_t Holdings::time_of(const Item& tensor, uint64_t cache_bytes) {
  constexpr uint32_t sharing_a_time = 16;
  const TensorCacheBlock* cache = caches_[tensor.device].block;
  if (until_clock_-- == 0 || tensor.bytes >= large_tensor_bytes || cache == nullptr ||
      cache->reserved_bytes != cache_bytes ||
      cache->totals.live_bytes + tensor.bytes > cache->totals.peak_bytes) {
    tensor_ns_ = now_ns();
    until_clock_ = sharing_a_time - 1;
  }
  return tensor_ns_;
}

TensorCacheBlock* Holdings::cache_on(DeviceId device) {
  TensorCacheBlock*& cache = caches_[device].block;
  if (cache == nullptr) [[unlikely]] {
    cache = account_.append<TensorCacheBlock>(
        Need::essential, [&](TensorCacheBlock& fresh) { fresh.device = device; });
  }
  return cache;
}

// It comes before the site's own change. A site that has not changed since the peak still has what
// it had then, so no peak has to copy them all.
void Holdings::count_tensor(HeldSiteBlock& site, const Item& item, bool enters, uint64_t time_ns,
                            uint64_t cache_bytes) {
  TensorCacheBlock* cache = cache_on(item.device);
  if (cache == nullptr) return;
  if (site.peak_number != cache->peak_number) {
    publish_words(&site.at_peak, LivePoint{site.totals.live, site.totals.live_bytes});
    store(site.peak_number, cache->peak_number);
  }
  const uint64_t peak_bytes = cache->totals.peak_bytes;
  count_live(cache->totals, &cache->series, item.bytes, enters, time_ns);
  if (enters) cutrace::add(cache->totals.allocations, 1);
  if (cache->totals.peak_bytes != peak_bytes) {
    cutrace::add(cache->peak_number, 1);
    store(cache->peak_ns, time_ns);
  }
  if (cache_bytes == cache->reserved_bytes) return;
  cache->reserved_series.record(time_ns, {0, cache->reserved_bytes}, {0, cache_bytes});
  store(cache->reserved_bytes, cache_bytes);
  raise_to(cache->peak_reserved_bytes, cache_bytes);
}

void Holdings::leave(Held kind, HeldSiteBlock& site, uint64_t bytes) {
  --paces_[static_cast<size_t>(kind)].live;
  count_live(site.totals, nullptr, bytes, false, 0);
}

[[gnu::hot]] void Holdings::add(const Item& item, const Origin& origin, uint64_t cache_bytes) {
  const std::lock_guard lock(mutex_);
  auto& live = live_[static_cast<size_t>(item.kind)];
  const bool is_tensor = item.kind == Held::tensor;
  const bool can_list = live.size() < max_listed_allocations;
  if (!can_list && !is_tensor) return;
  const StackRef stack = can_list ? origin.stack : 0;
  HeldSiteBlock* site = site_for(item, stack);
  if (site == nullptr) return;
  if (stack != 0 || !is_tensor) {
    const Live earlier = is_tensor ? Live{} : live.find({item.handle, 0});
    live.insert({item.handle, 0}, {site, item.context});
    if (earlier) leave(item.kind, *earlier.site, 0);  // it was destroyed, and no hook saw that
  }
  paces_[static_cast<size_t>(item.kind)].count_one_more();
  if (is_tensor) count_tensor(*site, item, true, tensor_ns_ = origin.time_ns, cache_bytes);
  count_live(site->totals, &site->series, item.bytes, true, origin.time_ns);
  cutrace::add(site->totals.allocations, 1);
  store(site->range, origin.range);
  store(site->last_ns, origin.time_ns);
  publish_words(&site->at_last, LivePoint{site->totals.live, site->totals.live_bytes});
  if (site->totals.live < site->totals.peak / 2) store(site->fell_ns, origin.time_ns);
}

[[gnu::hot, gnu::flatten]] void Holdings::add_passing_tensor(const Item& item,
                                                             uint64_t cache_bytes) {
  const std::lock_guard lock(mutex_);
  HeldSiteBlock* site = stackless_site(item);
  if (site == nullptr) return;
  const uint64_t time_ns = time_of(item, cache_bytes);
  paces_[static_cast<size_t>(Held::tensor)].count_one_more();
  count_tensor(*site, item, true, time_ns, cache_bytes);
  count_live(site->totals, nullptr, item.bytes, true, 0);
  cutrace::add(site->totals.allocations, 1);
  store(site->last_ns, time_ns);
}

[[gnu::hot, gnu::flatten]] void Holdings::remove_tensor(const Item& item, uint64_t cache_bytes) {
  const std::lock_guard lock(mutex_);
  const Live listed = live_[static_cast<size_t>(Held::tensor)].take({item.handle, 0});
  HeldSiteBlock* site = listed ? listed.site : stackless_site(item);
  // A forked child can free what its parent made.
  if (site == nullptr || site->totals.live == 0 || site->totals.live_bytes < item.bytes) return;
  count_tensor(*site, item, false, time_of(item, cache_bytes), cache_bytes);
  leave(Held::tensor, *site, item.bytes);
}

void Holdings::remove_handle(Held kind, uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const Live listed = live_[static_cast<size_t>(kind)].take({handle, 0});
  if (listed && listed.site->totals.live != 0) leave(kind, *listed.site, 0);
}

void Holdings::drop_context(uint64_t context) {
  if (context == 0) return;
  const std::lock_guard lock(mutex_);
  for (const Held kind : {Held::stream, Held::event, Held::graph, Held::module}) {
    FlatMap<Live>& live = live_[static_cast<size_t>(kind)];
    for (const auto& key :
         live.keys_where([&](const Live& one) { return one.context == context; })) {
      if (const Live taken = live.take(key)) leave(kind, *taken.site, 0);
    }
  }
}

std::vector<MemoryHolder> Holdings::tensors_on(DeviceId device) {
  const std::lock_guard lock(mutex_);
  std::vector<MemoryHolder> holders;
  for (const HeldSiteBlock* site : sites_) {
    if (site->kind != Held::tensor || site->totals.live == 0) continue;
    if (!may_be_same(site->device, device)) continue;
    holders.push_back(
        {site->stack, static_cast<uint32_t>(site->totals.live), site->totals.live_bytes});
  }
  return holders;
}

uint64_t Holdings::cache_bytes_on(DeviceId device) {
  const std::lock_guard lock(mutex_);
  return caches_[device].block != nullptr ? caches_[device].block->reserved_bytes : 0;
}

}  // namespace cutrace
