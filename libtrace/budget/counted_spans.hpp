#pragma once

#include <algorithm>
#include <vector>

#include "model/timeline.hpp"
#include "support/ordering.hpp"

namespace cutrace {

// The stretches of time that count, in a run of which only a part is wanted.
class CountedSpans {
 public:
  void add(const TimeSpan& span) { spans_.push_back(span); }

  // Call it after adding, and before asking. It forgets what is over by then.
  void merge(uint64_t now_ns) {
    order_by(spans_.begin(), spans_.end(), &TimeSpan::from_ns);
    size_t kept = 0;
    for (const TimeSpan span : spans_) {
      if (span.to_ns <= std::max(span.from_ns, now_ns)) continue;
      if (kept > 0 && span.from_ns <= spans_[kept - 1].to_ns) {
        spans_[kept - 1].to_ns = std::max(spans_[kept - 1].to_ns, span.to_ns);
      } else {
        spans_[kept++] = span;
      }
    }
    spans_.resize(kept);
  }

  bool contain(uint64_t time_ns) const { return next(time_ns).from_ns <= time_ns; }
  // When the answer of `contain` next changes.
  uint64_t change_after(uint64_t time_ns) const {
    const TimeSpan span = next(time_ns);
    return span.from_ns > time_ns ? span.from_ns : span.to_ns;
  }

 private:
  TimeSpan next(uint64_t time_ns) const {
    const auto found = std::ranges::upper_bound(spans_, time_ns, {}, &TimeSpan::to_ns);
    return found != spans_.end() ? *found : TimeSpan{UINT64_MAX, UINT64_MAX};
  }

  std::vector<TimeSpan> spans_;
};

}  // namespace cutrace
