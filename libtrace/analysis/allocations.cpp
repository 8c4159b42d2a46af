#include "analysis/allocations.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

namespace cutrace {
namespace {

void add_figures(PagingFigures& sum, const PagingFigures& more) {
  using Words = std::array<uint64_t, sizeof sum / 8>;
  auto words = std::bit_cast<Words>(sum);
  const auto others = std::bit_cast<Words>(more);
  std::transform(words.begin(), words.end(), others.begin(), words.begin(), std::plus());
  sum = std::bit_cast<PagingFigures>(words);
}

std::vector<PagingRow> add_up_paging(const Facts& facts, bool by_gpu) {
  std::map<std::pair<const Location*, DeviceId>, size_t> places;
  std::vector<PagingRow> rows;
  for (const PagingBlock& block : facts.capture.rows<PagingBlock>()) {
    const AllocationSite* site = find_in(facts.capture.sites.allocations, block.allocation_site);
    const Location& location = facts.locator.at(site != nullptr ? site->block.stack : 0);
    const DeviceId device = by_gpu ? facts.gpu_of(block.device) : no_device;
    const auto [place, is_new] = places.try_emplace({&location, device}, rows.size());
    if (is_new)
      rows.push_back({&location, site != nullptr ? &site->block : nullptr, device, {}, {}});
    add_figures(rows[place->second].figures, block.figures);
    add_figures(rows[place->second].by_work[block.work], block.figures);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const PagingRow& a, const PagingRow& b) {
    return a.time_ns() > b.time_ns();
  });
  return rows;
}

}  // namespace

LivePoint AllocationRow::peak(uint64_t from_ns, uint64_t to_ns) const {
  LivePoint sum{};
  for (const AllocationSiteBlock* site : sites) {
    sum += site->series.peak(from_ns, to_ns, {site->totals.live, site->totals.live_bytes});
  }
  return sum;
}

std::vector<AllocationRow> allocation_rows(const Facts& facts) {
  std::map<std::pair<const Location*, MemoryKind>, size_t> places;
  std::vector<AllocationRow> rows;
  for (const auto& [ref, site] : facts.capture.sites.allocations) {
    const AllocationSiteBlock& block = site.block;
    const Location& location = facts.locator.at(block.stack);
    const auto [place, is_new] = places.try_emplace({&location, block.kind}, rows.size());
    if (is_new)
      rows.push_back(
          {&location, {block.stack, block.range}, block.call, block.kind, 0, 0, 0, {}, {}});
    AllocationRow& row = rows[place->second];
    row.allocations += block.totals.allocations;
    row.live += block.totals.live;
    row.live_bytes += block.totals.live_bytes;
    row.sites.push_back(&block);
    for (const uint64_t made_ns : site.made_ns) {
      row.ages_ns.push_back(minus(facts.capture.last_ns, made_ns));
    }
  }
  for (AllocationRow& row : rows) std::sort(row.ages_ns.begin(), row.ages_ns.end());
  std::stable_sort(rows.begin(), rows.end(), [](const AllocationRow& a, const AllocationRow& b) {
    return std::pair(a.live_bytes, a.allocations) > std::pair(b.live_bytes, b.allocations);
  });
  return rows;
}

std::vector<Ref> PagingRow::kernels() const {
  std::vector<Ref> works;
  for (const auto& entry : by_work) {
    if (entry.first != 0) works.push_back(entry.first);
  }
  std::stable_sort(works.begin(), works.end(),
                   [&](Ref a, Ref b) { return by_work.at(a).fault_ns > by_work.at(b).fault_ns; });
  return works;
}

std::vector<PagingRow> paging_rows(const Facts& facts) { return add_up_paging(facts, true); }

std::vector<PagingRow> paging_rows_over_all_gpus(const Facts& facts) {
  return add_up_paging(facts, false);
}

}  // namespace cutrace
