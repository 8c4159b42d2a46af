#include "analysis/facts.hpp"

#include <set>

#include "analysis/estimated_timeline.hpp"

namespace cutrace {
namespace {

std::vector<DeviceId> gpus_in(const Capture& capture) {
  std::set<DeviceId> gpus;
  for (const Device& device : capture.devices) gpus.insert(device_id(device.block.ordinal));
  for (const auto& [ref, work] : capture.works) {
    for (const auto& [device, runs] : work.by_device) gpus.insert(device);
  }
  for (const auto& [ref, site] : capture.sites.calls) gpus.insert(site.device);
  gpus.erase(no_device);
  return {gpus.begin(), gpus.end()};
}

std::shared_ptr<const Timeline> with_work(const Facts& facts) {
  constexpr size_t max_estimated_calls = 100'000;
  const Timeline* timeline = facts.timeline;
  if (timeline == nullptr || !facts.budget) return nullptr;
  if (!facts.budget->is_estimated) return {std::shared_ptr<void>(), timeline};
  const auto is_mostly_known = [&](const DeviceBudget& device) {
    return device.may_be_busy_ns <= facts.budget->steady_ns() / 10;
  };
  if (!std::ranges::all_of(facts.budget->devices, is_mostly_known)) return nullptr;
  return std::make_shared<Timeline>(estimated_timeline(
      facts.capture, *timeline, facts.whole->all<ProbeEvent>(), {}, max_estimated_calls));
}

}  // namespace

Facts::Facts(const Capture& of, const Extras& extras)
    : capture(of),
      timeline(extras.timeline),
      whole(extras.whole != nullptr ? extras.whole : timeline),
      locator(of, extras.symbols),
      gpus(gpus_in(of)),
      totals(totals_of(of)),
      operations(operations_of(of)),
      split(split_time(of, operations, totals)),
      budget(extras.budget != nullptr ? *extras.budget : budget_of(of, locator, timeline, nullptr)),
      worked(with_work(*this)),
      managed_effect(count_effect(of, MemoryKind::managed)),
      pinned_effect(count_effect(of, MemoryKind::pinned)),
      by_call_(max_calls, &unknown_operation_) {
  unknown_operation_.name = of.call_name(0);
  for (const Operation& operation : operations) {
    for (const CallId call : operation.calls) by_call_[call] = &operation;
  }
}

uint64_t Facts::in_whole_run(uint64_t in_worked) const {
  const double share = std::max(worked != nullptr ? worked->share : 0, 1e-9);
  return static_cast<uint64_t>(std::min(static_cast<double>(in_worked) / share, 1e18));
}

const Operation& Facts::operation_of(CallId call) const {
  return call < by_call_.size() ? *by_call_[call] : unknown_operation_;
}

}  // namespace cutrace
