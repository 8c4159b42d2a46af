#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "format/shared_field.hpp"

namespace cutrace {

struct LivePoint {
  uint64_t count, bytes;

  LivePoint& operator+=(const LivePoint& more) {
    return *this = {count + more.count, bytes + more.bytes};
  }
  void raise(const LivePoint& other) {
    raise_to(count, other.count);
    raise_to(bytes, other.bytes);
  }
};

// The most that was live in each of 64 equal epochs, which double in length as the run goes on.
// It holds no pointer, so it can live in a mapped file, and starts as zeros.
struct LiveSeries {
  static constexpr uint32_t epochs = 64;
  static constexpr uint32_t first_shift = 14, max_shift = 57;

  uint64_t origin_ns;
  uint32_t shift;   // an epoch lasts 2^shift ns
  uint32_t filled;  // in later epochs, nothing has changed
  LivePoint peaks[epochs];

  // It works on copies of `filled` and `shift`, since someone may be overwriting the file.
  void record(uint64_t time_ns, const LivePoint& before, const LivePoint& after) {
    const uint32_t last = load(filled) - 1;
    if (last < epochs && (time_ns - load(origin_ns)) >> load(shift) % 64 == last) [[likely]] {
      return peaks[last].raise(after);
    }
    record_in_any_epoch(time_ns, before, after);
  }

  // The most that was live between two moments, to the precision of an epoch.
  LivePoint peak(uint64_t from_ns, uint64_t to_ns, const LivePoint& now) const {
    LivePoint most{};
    if (filled == 0 || filled > epochs || shift > max_shift || to_ns < origin_ns) return most;
    const uint64_t last = (to_ns - origin_ns) >> shift;
    for (uint64_t epoch = (from_ns - std::min(from_ns, origin_ns)) >> shift;
         epoch <= last && epoch < filled; ++epoch) {
      most.raise(peaks[epoch]);
    }
    if (last >= filled) most.raise(now);
    return most;
  }

 private:
  [[gnu::noinline]] void record_in_any_epoch(uint64_t time_ns, const LivePoint& before,
                                             const LivePoint& after) {
    uint32_t used = std::min(load(filled), epochs);
    uint32_t bits = used == 0 ? first_shift : std::min(load(shift), max_shift);
    if (used == 0) store(origin_ns, time_ns);
    const uint64_t since_ns = time_ns - std::min(time_ns, load(origin_ns));
    for (; since_ns >> bits >= epochs; ++bits) used = widen(used);
    for (; used <= since_ns >> bits; ++used) set(used, before);
    store(shift, bits);
    store(filled, used);
    peaks[used - 1].raise(after);  // which is a later epoch if another thread got here first
  }

  void set(uint32_t epoch, const LivePoint& point) {
    store(peaks[epoch].count, point.count);
    store(peaks[epoch].bytes, point.bytes);
  }

  uint32_t widen(uint32_t used) {
    for (uint32_t epoch = 0; epoch < used; ++epoch) {
      if (epoch % 2 == 0) set(epoch / 2, peaks[epoch]);
      peaks[epoch / 2].raise(peaks[epoch]);
    }
    return (used + 1) / 2;
  }
};

}  // namespace cutrace
