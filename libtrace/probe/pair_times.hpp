#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace cutrace {

// What is known of when one event passed.
struct Sighting {
  uint64_t not_by_ns = 0;  // when it was last seen to be still to come, if ever
  uint64_t by_ns = 0;      // when it was first seen to have passed, if yet
  // On the GPU's clock, from any fixed moment. Only an event with timing has one.
  std::optional<double> stamp_ns{};
};

// What the host has done and seen of a pair of events.
struct PairTimes {
  uint64_t recorded_ns = 0;  // the first
  uint64_t ready_ns = 0;     // the work between them
  uint64_t closed_ns = 0;    // the second
  Sighting first{}, second{};

  bool is_over() const { return second.by_ns != 0; }

  // Short work is over before another thread could wake, so its own thread looks until this time.
  uint64_t own_looks_until_ns(bool seems_short) const {
    constexpr uint64_t for_any_ns = 12'000, for_short_ns = 130'000;
    return closed_ns + (first.by_ns != 0 && seems_short ? for_short_ns : for_any_ns);
  }
};

// The pause between two looks at an event that has been awaited for so long. Work of 1 ms is then
// seen to within 5%, in some 20 looks, and work of 100 ms to within 0.5%, in some 200.
inline uint64_t pause_after(uint64_t awaited_ns) {
  constexpr double shortest_ns = 20'000, scale_ns = 8000;
  return static_cast<uint64_t>(
      std::max(std::sqrt(static_cast<double>(awaited_ns) * scale_ns), shortest_ns));
}

}  // namespace cutrace
