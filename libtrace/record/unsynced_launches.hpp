// What is known from calls alone about the work that the GPU may still be running. It errs towards
// "finished", since it is the ground for findings that nothing else confirms.
#pragma once

#include <array>
#include <vector>

#include "format/site_layout.hpp"

namespace cutrace {

// Up to when one thread has seen each stream's launches finish. Streams may share a mark. Any
// thread may read them.
class SyncMarks {
 public:
  void mark(uint64_t stream, uint64_t time_ns) { store(streams_[slot(stream)], time_ns); }
  void mark_all(uint64_t time_ns) { store(all_, time_ns); }

  uint64_t finished_until(uint64_t stream) const {
    return std::max(load(all_), load(streams_[slot(stream)]));
  }

 private:
  static size_t slot(uint64_t stream) { return stream * 0x9e3779b97f4a7c15 >> 56; }

  uint64_t all_ = 0;
  std::array<uint64_t, 256> streams_{};
};

struct Launch {
  uint64_t time_ns = 0, stream = 0;
  Ref work = 0;
};

// One thread's latest launches of different work. Any thread may read them.
class RecentLaunches {
 public:
  void add(const Launch& launch) {
    if (slots_[newest_].work != launch.work || slots_[newest_].stream != launch.stream) {
      newest_ = (newest_ + 1) % slots_.size();
      store(slots_[newest_].work, launch.work);
      store(slots_[newest_].stream, launch.stream);
    }
    store(slots_[newest_].time_ns, launch.time_ns);
  }

  void list(std::vector<Launch>& launches) const {
    for (const Launch& slot : slots_) {
      launches.push_back({load(slot.time_ns), load(slot.stream), load(slot.work)});
    }
  }

 private:
  std::array<Launch, kept_unsynced> slots_{};
  size_t newest_ = 0;
};

}  // namespace cutrace
