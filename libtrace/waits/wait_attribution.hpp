// Decides from timestamps how long a call waited, and for what.
// docs/reference/findings.md gives the rules.
#pragma once

#include <span>
#include <vector>

#include "format/event_layout.hpp"
#include "model/device_links.hpp"

namespace cutrace {

// A call that is no sync and no free is not examined if it is shorter than this.
inline constexpr uint64_t min_wait_ns = 50'000;

struct FinishedWork {
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t submitted_ns = 0;  // when the call that submitted it returned, if that call was slow
  uint32_t correlation = 0, context = 0, stream = 0;
  Ref work = 0;
  DeviceId device = 0, peer = no_device;
};

inline FinishedWork finished_work(const GpuEvent& record, uint64_t submitted_ns = 0) {
  return {record.start_ns, record.end_ns, submitted_ns,  record.correlation, record.context,
          record.stream,   record.work,   record.device, record.peer};
}

struct Blame {
  Ref work = 0;
  uint64_t time_ns = 0;
};

struct Wait {
  // From the call's entry to the end of the last work that it waited for. The rest is its own cost.
  uint64_t wait_ns = 0;
  // Longest first. No moment is counted twice, and gaps between pieces of work are not counted.
  std::vector<Blame> blame;

  uint64_t gpu_ns() const {
    uint64_t sum = 0;
    for (const Blame& part : blame) sum += part.time_ns;
    return sum;
  }
};

inline bool can_have_waited(const CallEvent& call) {
  return call.scope != WaitScope::never &&
         (call.scope != WaitScope::maybe || call.duration_ns >= min_wait_ns);
}

// Of the work that ends after a call began, what `attribute_wait` may look at.
struct WaitReach {
  uint64_t until_ns = 0;  // all that has ended by then
  size_t beyond = 0;      // and so many more
};
WaitReach reach_of(const CallEvent& call);

// `finished` is ordered by end, and holds all work that was submitted before the call returned.
Wait attribute_wait(const CallEvent& call, std::span<const FinishedWork> finished,
                    const DeviceLinks& links);

}  // namespace cutrace
