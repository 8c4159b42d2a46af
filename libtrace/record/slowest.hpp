#pragma once

#include <algorithm>
#include <optional>

#include "format/call_layout.hpp"

namespace cutrace {

template <typename Entry>
Entry& shortest_of(Entry (&kept)[kept_slow_calls]) {
  return *std::min_element(std::begin(kept), std::end(kept), [](const Entry& a, const Entry& b) {
    return a.duration_ns < b.duration_ns;
  });
}

// Keeps `entry` if it is longer than the shortest one kept, and then returns its place.
template <typename Entry>
std::optional<size_t> keep_if_slow(Entry (&kept)[kept_slow_calls], const Entry& entry) {
  Entry& victim = shortest_of(kept);
  if (entry.duration_ns <= victim.duration_ns) return std::nullopt;
  publish_words(&victim, entry);
  return &victim - kept;
}

}  // namespace cutrace
