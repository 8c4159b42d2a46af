#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "capture/shared_field.hpp"

namespace cutrace {

struct LivePoint {
  uint64_t count, bytes;

  void raise(const LivePoint& other) {
    raise_to(count, other.count);
    raise_to(bytes, other.bytes);
  }
};

// The most that was live in each of 64 equal epochs, which double in length as the run goes on.
// It holds no pointer, so it can live in a mapped file, and starts as zeros.
struct LiveSeries {
  static constexpr uint32_t epochs = 64;
  static constexpr uint32_t first_shift = 14;

  uint64_t origin_ns;
  uint32_t shift;   // an epoch lasts 2^shift ns
  uint32_t filled;  // in later epochs, nothing has changed
  LivePoint peaks[epochs];

  void record(uint64_t time_ns, const LivePoint& before, const LivePoint& after) {
    if (filled == 0) {
      store(origin_ns, time_ns);
      store(shift, first_shift);
    }
    const uint64_t since_ns = time_ns - std::min(time_ns, origin_ns);
    while (since_ns >> shift >= epochs) widen();
    for (; filled <= since_ns >> shift; store(filled, filled + 1)) set(filled, before);
    peaks[filled - 1].raise(after);  // which is a later epoch if another thread got here first
  }

  // The most that was live between two moments, to the precision of an epoch.
  LivePoint peak(uint64_t from_ns, uint64_t to_ns, const LivePoint& now) const {
    LivePoint most{};
    if (filled == 0 || filled > epochs || shift > 57 || to_ns < origin_ns) return most;
    const uint64_t last = (to_ns - origin_ns) >> shift;
    for (uint64_t epoch = (from_ns - std::min(from_ns, origin_ns)) >> shift;
         epoch <= last && epoch < filled; ++epoch) {
      most.raise(peaks[epoch]);
    }
    if (last >= filled) most.raise(now);
    return most;
  }

 private:
  void set(uint32_t epoch, const LivePoint& point) {
    store(peaks[epoch].count, point.count);
    store(peaks[epoch].bytes, point.bytes);
  }

  void widen() {
    for (uint32_t epoch = 0; epoch < filled; ++epoch) {
      if (epoch % 2 == 0) set(epoch / 2, peaks[epoch]);
      peaks[epoch / 2].raise(peaks[epoch]);
    }
    store(filled, (filled + 1) / 2);
    store(shift, shift + 1);
  }
};

}  // namespace cutrace
