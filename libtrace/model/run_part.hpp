#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace cutrace {

// On the capture's clock.
struct TimeSpan {
  uint64_t from_ns = 0, to_ns = UINT64_MAX;

  bool touches(uint64_t start_ns, uint64_t end_ns) const {
    return start_ns <= to_ns && end_ns >= from_ns;
  }
  bool operator==(const TimeSpan&) const = default;
};

// The part of a run that was chosen afterwards, and that a capture's figures were narrowed to.
struct RunPart {
  std::vector<TimeSpan> spans{};  // in order, and apart; each ends just before its `to_ns`
  std::string range{};            // the NVTX range that they are, or empty
  uint64_t ranges = 0;            // how many of those
  bool is_cut = false;            // the ring no longer holds the beginning of what was asked for
  std::set<std::string> texts{};  // that the narrowed figures point into

  // The first span that ends after a moment.
  std::vector<TimeSpan>::const_iterator reaching(uint64_t ns) const {
    return std::ranges::upper_bound(spans, ns, {}, &TimeSpan::to_ns);
  }

  bool has(uint64_t ns) const {
    const auto span = reaching(ns);
    return span != spans.end() && span->from_ns <= ns;
  }

  uint64_t time_within(uint64_t from_ns = 0, uint64_t to_ns = UINT64_MAX) const {
    uint64_t sum_ns = 0;
    for (auto span = reaching(from_ns);
         span != spans.end() && std::max(span->from_ns, from_ns) < to_ns; ++span) {
      sum_ns += std::min(span->to_ns, to_ns) - std::max(span->from_ns, from_ns);
    }
    return sum_ns;
  }
};

}  // namespace cutrace
