#include "analysis/facts.hpp"

#include <set>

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
      managed_effect(count_effect(of, MemoryKind::managed)),
      pinned_effect(count_effect(of, MemoryKind::pinned)),
      by_call_(max_calls, &unknown_operation_) {
  unknown_operation_.name = of.call_name(0);
  for (const Operation& operation : operations) {
    for (const CallId call : operation.calls) by_call_[call] = &operation;
  }
}

const Operation& Facts::operation_of(CallId call) const {
  return call < by_call_.size() ? *by_call_[call] : unknown_operation_;
}

}  // namespace cutrace
