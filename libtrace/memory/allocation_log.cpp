#include "memory/allocation_log.hpp"

#include <algorithm>

#include "memory/live_count.hpp"

namespace cutrace {
namespace {

constexpr size_t max_unclaimed_spans = size_t{1} << 18;

}  // namespace

AllocationLog::Site* AllocationLog::site_for(MemoryKind kind, const Origin& origin) {
  const FlatMap<Site*>::Key key{origin.stack,
                                static_cast<uint64_t>(kind) * 2 + (origin.pooled ? 1 : 0)};
  Site* known = by_stack_.find(key);
  return known != nullptr ? known : new_site(key, kind, origin);
}

// Past the limit, allocations share the site that has no stack.
[[gnu::cold, gnu::noinline]] AllocationLog::Site* AllocationLog::new_site(FlatMap<Site*>::Key key,
                                                                          MemoryKind kind,
                                                                          const Origin& origin) {
  AllocationSiteBlock* block = nullptr;
  if (origin.stack == 0 || sites_.size() < max_allocation_sites) {
    block = account_.append<AllocationSiteBlock>(
        origin.stack == 0 ? Need::essential : Need::optional, [&](AllocationSiteBlock& fresh) {
          fresh.stack = origin.stack;
          fresh.call = origin.call;
          fresh.kind = kind;
          fresh.pooled = origin.pooled ? 1 : 0;
        });
  }
  if (block == nullptr) {
    add_shared(account_.header().losses.table_entries, 1);
    return origin.stack != 0 ? site_for(kind, {0, 0, origin.call, origin.pooled, 0}) : nullptr;
  }
  Site& site = sites_.emplace_back(Site{block});
  by_stack_.insert(key, &site);
  return &site;
}

[[gnu::cold, gnu::noinline]] void AllocationLog::add_series(size_t kind) {
  series_[kind] = account_.append<LiveSeriesBlock>(
      Need::detail, [&](LiveSeriesBlock& fresh) { fresh.kind = kind; });
}

void AllocationLog::make(Allocation& allocation, uint64_t address, const Origin& origin) {
  const auto kind = static_cast<size_t>(allocation.kind);
  if (series_[kind] == nullptr) add_series(kind);
  Site* site = site_for(allocation.kind, origin);
  add(account_.header().memory[kind].allocations, 1);
  Logged& logged = place_of(allocation) = {account_.id()};
  if (site == nullptr) return;
  AllocationSiteBlock& block = *site->block;
  logged.site = account_.writer.ref_of(&block);
  add(block.totals.allocations, 1);
  store(block.range, origin.range);
  store(block.last_ns, origin.time_ns);
  if (std::find(site->sizes.begin(), site->sizes.end(), allocation.bytes) != site->sizes.end()) {
    add(block.repeats, 1);
  } else {
    site->sizes[site->next_size++ % site->sizes.size()] = allocation.bytes;
  }
  if (allocation.kind == MemoryKind::managed && keeps_managed_ &&
      managed_.size() < max_unclaimed_spans) {
    managed_.push_back({address, allocation.bytes, origin.time_ns, logged.site});
  }
}

[[gnu::cold, gnu::noinline]] void AllocationLog::add_page() {
  constexpr size_t per_page = sizeof AllocationPageBlock::entries / sizeof(AllocationEntry);
  // Room for every entry, so that leaving cannot fail.
  if (free_entries_.capacity() < entries_ + per_page) {
    free_entries_.reserve(2 * (entries_ + per_page));
  }
  pages_.reserve(std::bit_ceil(pages_.size() + 1));
  auto* page = account_.append<AllocationPageBlock>(Need::listing, [](AllocationPageBlock&) {});
  entries_ = page != nullptr ? entries_ + per_page : max_listed_allocations;
  if (page == nullptr) return;
  pages_.push_back(page);
  for (AllocationEntry& entry : page->entries) free_entries_.push_back(&entry);
}

AllocationEntry* AllocationLog::free_entry() {
  if (free_entries_.empty() && entries_ < max_listed_allocations) add_page();
  if (free_entries_.empty()) return nullptr;
  AllocationEntry* entry = free_entries_.back();
  free_entries_.pop_back();
  return entry;
}

void AllocationLog::change(const Allocation& allocation, bool enters, uint64_t time_ns) {
  const auto kind = static_cast<size_t>(allocation.kind);
  count_live(account_.header().memory[kind],
             series_[kind] != nullptr ? &series_[kind]->series : nullptr, allocation.bytes, enters,
             time_ns);
  if (place_of(allocation).site == 0) return;
  auto& site = account_.writer.at<AllocationSiteBlock>(place_of(allocation).site);
  count_live(site.totals, &site.series, allocation.bytes, enters, time_ns);
  if (!enters) add(site.lives_ns, time_ns - std::min(time_ns, allocation.made_ns));
}

void AllocationLog::enter(Allocation& allocation, uint64_t address, uint64_t time_ns) {
  if (!has(allocation)) return;
  Logged& logged = place_of(allocation);
  logged.entry = nullptr;
  change(allocation, true, time_ns);
  if (logged.site != 0) logged.entry = free_entry();
  if (logged.entry == nullptr) return;
  publish_words(logged.entry,
                AllocationEntry{address, allocation.bytes, allocation.made_ns, logged.site});
}

void AllocationLog::leave(const Allocation& allocation, uint64_t time_ns) {
  if (!has(allocation)) return;
  change(allocation, false, time_ns);
  AllocationEntry* entry = place_of(allocation).entry;
  if (entry == nullptr) return;
  store(entry->site, 0);
  free_entries_.push_back(entry);
}

void AllocationLog::note_free(const Allocation& allocation) const {
  FileHeader& header = account_.header();
  if (!has(allocation) && (load(header.flags) & flag_attached) != 0) add(header.earlier_frees, 1);
}

void AllocationLog::restart() {
  for (Site& site : sites_) site = {site.block};
  free_entries_.clear();
  for (AllocationPageBlock* page : pages_) {
    for (AllocationEntry& entry : page->entries) free_entries_.push_back(&entry);
  }
}

}  // namespace cutrace
