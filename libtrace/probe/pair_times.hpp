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

  // Work that ends soon after its call is over before another thread could wake. Unless a stamp has
  // timed it, its own thread had better wait for the next of its kind.
  bool was_too_quick(uint64_t end_ns) const {
    return !second.stamp_ns && end_ns <= closed_ns + 150'000;
  }
  uint64_t own_looks_until_ns(bool seems_quick) const {
    return closed_ns + (seems_quick ? 190'000 : 12'000);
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
