#pragma once

#include <algorithm>

#include "capture/layout.hpp"

namespace cutrace {

// Keeps `entry` if it is longer than the shortest one kept. Returns the shortest after that.
template <typename Entry>
uint64_t keep_if_slow(Entry (&kept)[kept_slow_calls], const Entry& entry) {
  const auto shortest = [&] {
    return std::min_element(std::begin(kept), std::end(kept), [](const Entry& a, const Entry& b) {
      return a.duration_ns < b.duration_ns;
    });
  };
  if (Entry* victim = shortest(); entry.duration_ns > victim->duration_ns) {
    publish_words(victim, entry);
  }
  return shortest()->duration_ns;
}

}  // namespace cutrace
