#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "format/writer.hpp"
#include "model/device_links.hpp"

namespace cutrace {

// The device of each stream or event, as far as it fits. Asking the driver could spoil a stream
// capture. Safe from any thread.
class HandleDevices {
 public:
  void set(uint64_t handle, DeviceId device) {
    slot(handle).store(handle << 8 | device, std::memory_order_relaxed);
  }
  DeviceId of(uint64_t handle) {
    const uint64_t entry = slot(handle).load(std::memory_order_relaxed);
    return handle != 0 && (entry ^ handle << 8) <= UINT8_MAX ? entry & UINT8_MAX : no_device;
  }

 private:
  std::atomic<uint64_t>& slot(uint64_t handle) { return slots_[handle * 0x9e3779b97f4a7c15 >> 52]; }

  std::array<std::atomic<uint64_t>, 4096> slots_{};
};

// The GPUs that the process uses. Safe from any thread.
class Devices {
 public:
  // One that begins late has not seen the contexts being made.
  Devices(CaptureWriter& writer, bool begins_late);

  void add(int ordinal);

  // Until they are, no call has to ask which it is on.
  bool are_several() const { return only_.load(std::memory_order_relaxed) == several; }
  // The calling thread's.
  DeviceId current() {
    const DeviceId only = only_.load(std::memory_order_relaxed);
    return only != several ? only : ask_driver();
  }

  // A bit for each.
  uint64_t used() const { return known_.load(std::memory_order_relaxed); }
  DeviceId first() const { return first_.load(std::memory_order_relaxed); }

  void set_primary_context(int device, uint64_t context);
  uint64_t primary_context(int device);

  // An unknown device stands for all.
  void link(DeviceId device, DeviceId waits_for);
  const DeviceLinks& links() const { return links_; }

  HandleDevices streams, events;

 private:
  static constexpr DeviceId several = UINT8_MAX;

  DeviceId ask_driver();

  CaptureWriter& writer_;
  std::atomic<DeviceId> only_{no_device}, first_{0};
  std::atomic<uint64_t> known_{0};  // a bit for each
  std::mutex mutex_;
  std::set<int> described_;
  std::map<int, uint64_t> primary_contexts_;
  DeviceLinks links_;
};

}  // namespace cutrace
