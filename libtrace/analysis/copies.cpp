#include "analysis/copies.hpp"

#include <tuple>
#include <utility>

namespace cutrace {
namespace {

constexpr uint64_t large_copy_bytes = uint64_t{4} << 20;

std::span<const GpuEvent> work_in(const Facts& facts) {
  return facts.worked != nullptr ? std::span(facts.worked->gpu) : std::span<const GpuEvent>();
}

bool is_pageable(const GpuEvent& copy) {
  return copy.from == MemoryPlace::pageable || copy.to == MemoryPlace::pageable;
}

// PCIe 5 came with Hopper, and PCIe 4 with Ampere.
double usual_rate(const Device* card, CopyDirection direction) {
  const int major = card != nullptr ? card->block.compute_major : 0;
  if (direction == CopyDirection::device_to_device) return major >= 9 ? 1000 : 300;
  return major >= 9 ? 50 : major == 8 ? 24 : 12;
}

}  // namespace

std::vector<CopyLine> copy_lines(const Facts& facts, DeviceId device) {
  std::map<std::tuple<const Location*, Ref, bool>, size_t> places;
  std::vector<CopyLine> lines;
  std::array<Ref, no_device + 1> last_work{};
  for (const GpuEvent& copy : work_in(facts)) {
    const bool follows = std::exchange(last_work[copy.device], copy.work) == copy.work;
    if (copy.kind != WorkKind::copy || !may_be_same(copy.device, device)) continue;
    const SiteBlock* site = find_in(facts.capture.sites.calls, copy.site);
    if (site == nullptr || site->cause == Cause::readback ||
        site->cause == Cause::queued_readback ||
        facts.operation_of(site->call).category != Category::copy) {
      continue;
    }
    const CopyLine fresh{&facts.locator.at(site->stack), facts.capture.work(copy.work).direction,
                         is_pageable(copy), copy.work};
    const size_t place =
        places.try_emplace({fresh.location, copy.work, fresh.is_pageable}, lines.size())
            .first->second;
    if (place == lines.size()) lines.push_back(fresh);
    CopyLine& line = lines[place];
    ++line.sites[copy.site];
    ++line.count;
    line.bytes += copy.bytes;
    line.time_ns += copy.end_ns - copy.start_ns;
    line.in_a_row += follows ? 1 : 0;
  }
  std::map<CopyDirection, double> rates;
  for (CopyLine& line : lines) {
    const auto [rate, is_new] = rates.try_emplace(line.direction);
    if (is_new) rate->second = link_rate(facts, line.direction, device);
    line.best_rate = rate->second;
  }
  return lines;
}

std::set<Ref> sites_copying(const Facts& facts, CopyDirection direction) {
  std::set<Ref> sites;
  for (const GpuEvent& copy : work_in(facts)) {
    if (copy.kind == WorkKind::copy && facts.capture.work(copy.work).direction == direction) {
      sites.insert(copy.site);
    }
  }
  return sites;
}

double link_rate(const Facts& facts, CopyDirection direction, DeviceId device) {
  double bytes = 0, time_ns = 0;
  for (const GpuEvent& copy : work_in(facts)) {
    if (copy.kind == WorkKind::copy && copy.bytes >= large_copy_bytes && !is_pageable(copy) &&
        may_be_same(copy.device, device) && facts.capture.work(copy.work).direction == direction) {
      bytes += static_cast<double>(copy.bytes);
      time_ns += static_cast<double>(copy.end_ns - copy.start_ns);
    }
  }
  if (time_ns > 0) return bytes / time_ns;
  const Device* card = facts.capture.device(device);
  if (card == nullptr && !facts.capture.devices.empty()) card = facts.capture.devices.data();
  return usual_rate(card, direction);
}

}  // namespace cutrace
