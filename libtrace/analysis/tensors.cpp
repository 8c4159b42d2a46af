#include "analysis/tensors.hpp"

#include "analysis/frame_kinds.hpp"

namespace cutrace {
namespace {

void order_by_peak(std::vector<TensorRow>& rows) {
  std::ranges::stable_sort(rows, std::greater(), [](const TensorRow& row) {
    return std::tuple(row.at_peak.bytes, row.live.bytes, row.made);
  });
}

}  // namespace

std::vector<TensorRow> tensor_stacks(const Capture& capture) {
  std::map<DeviceId, uint64_t> peak_numbers;
  for (const TensorCacheBlock& cache : capture.rows<TensorCacheBlock>()) {
    peak_numbers[cache.device] = cache.peak_number;
  }
  std::vector<TensorRow> rows;
  for (const HeldSiteBlock& site : capture.rows<HeldSiteBlock>()) {
    if (site.kind != Held::tensor || site.totals.allocations == 0) continue;
    const LivePoint live{site.totals.live, site.totals.live_bytes};
    rows.push_back({{site.stack, site.range},
                    site.device,
                    site.totals.allocations,
                    live,
                    site.peak_number >= peak_numbers[site.device] ? site.at_peak : live});
  }
  order_by_peak(rows);
  return rows;
}

std::vector<TensorRow> tensor_rows(const Facts& facts) {
  std::map<std::pair<const Location*, DeviceId>, size_t> places;
  std::vector<TensorRow> rows;
  for (const TensorRow& more : tensor_stacks(facts.capture)) {
    const auto [place, is_new] =
        places.try_emplace({&facts.locator.at(more.where.stack), more.device}, rows.size());
    if (is_new) rows.push_back({more.where, more.device});
    TensorRow& row = rows[place->second];
    row.made += more.made;
    row.live += more.live;
    row.at_peak += more.at_peak;
  }
  order_by_peak(rows);
  return rows;
}

bool fills_tensor_cache(const Capture& capture, StackRef stack) {
  if (capture.rows<TensorCacheBlock>().empty()) return false;
  return std::ranges::any_of(capture.sites.stacks.at(stack).native, [&](const NativeFrame& frame) {
    const ModuleFile* module = find_in(capture.sites.modules, frame.module);
    return module != nullptr && has_tensor_cache(module->path);
  });
}

std::vector<CacheSample> cache_over_time(const Capture& capture, size_t count) {
  std::vector<CacheSample> samples;
  for (const TensorCacheBlock& cache : capture.rows<TensorCacheBlock>()) {
    const uint64_t first_ns = cache.series.origin_ns;
    uint64_t last_ns = capture.last_call_ns;
    for (const HeldSiteBlock& site : capture.rows<HeldSiteBlock>()) {
      last_ns = std::max(last_ns, site.last_ns);
    }
    const uint64_t step_ns = minus(last_ns, first_ns) / count + 1;
    for (size_t part = 0; part < count; ++part) {
      const uint64_t from_ns = first_ns + part * step_ns, to_ns = from_ns + step_ns - 1;
      const uint64_t allocated =
          cache.series.peak(from_ns, to_ns, {0, cache.totals.live_bytes}).bytes;
      const uint64_t reserved =
          cache.reserved_series.peak(from_ns, to_ns, {0, cache.reserved_bytes}).bytes;
      samples.push_back(
          {cache.device, capture.elapsed_ns(from_ns), allocated, std::max(allocated, reserved)});
    }
  }
  return samples;
}

}  // namespace cutrace
