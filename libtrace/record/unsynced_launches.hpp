// What is known from calls alone about the work that the GPU may still be running. It errs towards
// "finished", since it is the ground for findings that nothing else confirms.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "format/site_layout.hpp"

namespace cutrace {

struct Launch {
  uint64_t time_ns = 0, stream = 0;
  Ref work = 0;
  DeviceId device = no_device;
};

// Up to when one thread has seen launches finish. Streams may share a mark. Any thread may read
// them.
class SyncMarks {
 public:
  void mark_stream(uint64_t stream, uint64_t time_ns) { store(streams_[slot(stream)], time_ns); }
  // An unknown one stands for all.
  void mark_device(DeviceId device, uint64_t time_ns) { store(devices_[device], time_ns); }

  uint64_t finished_until(const Launch& launch) const {
    return std::max({load(devices_[no_device]), load(devices_[launch.device]),
                     load(streams_[slot(launch.stream)])});
  }

 private:
  static size_t slot(uint64_t stream) { return stream * 0x9e3779b97f4a7c15 >> 56; }

  std::array<uint64_t, no_device + 1> devices_{};
  std::array<uint64_t, 256> streams_{};
};

// One thread's latest launches of different work. Any thread may read them.
class RecentLaunches {
 public:
  void add(const Launch& launch) {
    if (slots_[newest_].work != launch.work || slots_[newest_].stream != launch.stream) {
      newest_ = (newest_ + 1) % slots_.size();
      store(slots_[newest_].work, launch.work);
      store(slots_[newest_].stream, launch.stream);
      store(slots_[newest_].device, launch.device);
    }
    store(slots_[newest_].time_ns, launch.time_ns);
  }

  void list(std::vector<Launch>& launches) const {
    for (const Launch& slot : slots_) {
      launches.push_back(
          {load(slot.time_ns), load(slot.stream), load(slot.work), load(slot.device)});
    }
  }

 private:
  std::array<Launch, 2 * kept_unsynced> slots_{};
  size_t newest_ = 0;
};

}  // namespace cutrace
