#include "record/devices.hpp"

#include "calls/driver_queries.hpp"
#include "record/repeats.hpp"

namespace cutrace {

Devices::Devices(CaptureWriter& writer, bool begins_late) : writer_(writer) {
  if (!begins_late) return;
  if (device_count() == 1) {
    add(0);
  } else {
    only_ = several;
  }
}

void Devices::add(int ordinal) {
  {
    const std::lock_guard lock(mutex_);
    if (ordinal < 0 || !described_.insert(ordinal).second) return;
    if (described_.size() == 1) first_ = device_id(ordinal);
    only_ = described_.size() == 1 && !are_several() ? device_id(ordinal) : several;
    known_ |= uint64_t{1} << device_id(ordinal);
    ++repeats_ended;
  }
  store(writer_.header().driver_version, static_cast<uint32_t>(driver_version()));
  const DeviceFacts facts = device_facts(ordinal);
  const Ref name = writer_.intern(facts.name);
  writer_.append<DeviceBlock>(Need::essential, [&](DeviceBlock& block) {
    block = {block.header,
             ordinal,
             name,
             facts.multiprocessors,
             facts.concurrent_managed_access,
             facts.compute_major,
             facts.compute_minor,
             facts.limits,
             facts.card};
  });
}

[[gnu::noinline]] DeviceId Devices::ask_driver() {
  const int ordinal = current_device();
  const DeviceId device = device_id(ordinal);
  if (ordinal >= 0 && (known_.load(std::memory_order_relaxed) >> device & 1) == 0) add(ordinal);
  return device;
}

void Devices::set_primary_context(int device, uint64_t context) {
  const std::lock_guard lock(mutex_);
  primary_contexts_[device] = context;
}

uint64_t Devices::primary_context(int device) {
  const std::lock_guard lock(mutex_);
  const auto found = primary_contexts_.find(device);
  return found == primary_contexts_.end() ? 0 : found->second;
}

void Devices::link(DeviceId device, DeviceId waits_for) {
  for (uint64_t waiting = device != no_device ? uint64_t{1} << device : known_.load(); waiting != 0;
       waiting &= waiting - 1) {
    const auto one = static_cast<DeviceId>(std::countr_zero(waiting));
    if (one == no_device || links_.has(one, waits_for)) continue;
    const std::lock_guard lock(mutex_);
    if (!links_.add(one, waits_for)) continue;
    writer_.append<LinkBlock>(Need::waits, [&](LinkBlock& block) {
      block = {block.header, one, waits_for};
    });
  }
}

}  // namespace cutrace
