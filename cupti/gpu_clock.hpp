#pragma once

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <optional>

namespace cutrace {

// Turns CUPTI's timestamps into the capture's. CUPTI reads the wall clock, which is a fixed offset
// from the monotonic one until someone steps it. A record may be from before a step, so recent
// offsets are kept, and the one that makes the record possible is used.
class GpuClock {
 public:
  // One moment on both clocks.
  void observe(uint64_t cupti_ns, uint64_t own_ns) {
    const auto offset = static_cast<int64_t>(cupti_ns - own_ns);
    if (!offsets_.empty() && std::abs(offset - offsets_.front()) < step_ns) offsets_.pop_front();
    offsets_.push_front(offset);
    if (offsets_.size() > kept_offsets) offsets_.pop_back();
  }

  bool has_stepped() const { return offsets_.size() > 1; }

  // The offset to subtract from work that must have run between `earliest_ns` and `latest_ns`.
  std::optional<uint64_t> offset_for(uint64_t start, uint64_t end, uint64_t earliest_ns,
                                     uint64_t latest_ns) const {
    if (start == 0 || end < start) return std::nullopt;
    for (const int64_t slack_ns : {tight_slack_ns, loose_slack_ns}) {
      for (const int64_t signed_offset : offsets_) {
        const auto offset = static_cast<uint64_t>(signed_offset);
        if (static_cast<int64_t>(start - offset - earliest_ns) >= -slack_ns &&
            static_cast<int64_t>(end - offset - latest_ns) <= slack_ns) {
          return offset;
        }
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr int64_t step_ns = 50'000;
  static constexpr int64_t tight_slack_ns = 1'000'000;
  static constexpr int64_t loose_slack_ns = 100'000'000;  // the GPU's own clock drifts too
  static constexpr size_t kept_offsets = 8;

  std::deque<int64_t> offsets_;  // newest first
};

}  // namespace cutrace
