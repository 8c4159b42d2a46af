// `launch-bound`: kernels or copies are so short that the GPU mostly waits for the next one.
#include <unordered_map>
#include <utility>

#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

constexpr uint64_t max_tiny_ns = 20'000;
constexpr uint64_t max_gap_ns = 100'000;  // after a longer one, the host was busy with other things
constexpr size_t min_burst = 8;
constexpr uint64_t min_launches = 200;

// Submissions in a row, with no sync between them.
struct Burst {
  std::vector<std::pair<const TimedCall*, Ref>> members;  // each with its work
  uint64_t time_ns = 0, gpu_ns = 0;
};

struct Bursts {
  uint64_t launches = 0, time_ns = 0, gpu_ns = 0;
  Tally<Ref> sites, works;
  std::function<void(const Burst&)> visit;  // if it is set, it takes the place of `add`

  void add(const Burst& burst) {
    launches += burst.members.size();
    time_ns += burst.time_ns;
    gpu_ns += burst.gpu_ns;
    for (const auto& [call, work] : burst.members) {
      ++sites[call->site];
      ++works[work];
    }
  }

  void close(Burst& burst, bool counts = true) {
    if (counts && burst.members.size() >= min_burst) visit ? visit(burst) : add(burst);
    burst.members.clear();
    burst.time_ns = burst.gpu_ns = 0;
  }
};

// For each call, whether it returns only once earlier work is done.
// A query that finds work done has not waited for it.
bool drains(const TimedCall& call) {
  return call.drains != Drains::nothing && call.scope != WaitScope::never;
}

// The time is that for which the GPU stood idle between tiny pieces of work.
void measure(const Timeline& timeline, Bursts& bursts) {
  constexpr ptrdiff_t max_calls_between = 32;
  Burst burst;
  const TimedCall* previous = nullptr;
  uint64_t busy_until_ns = 0;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    const TimedCall* call = timeline.submitter(i);
    const uint64_t gap_ns = minus(work.start_ns, busy_until_ns);
    const bool follows = call != nullptr && previous != nullptr && previous < call &&
                         call - previous <= max_calls_between && gap_ns <= max_gap_ns &&
                         std::none_of(previous, call + 1, drains);
    if (!follows) {
      bursts.close(burst);
    } else if (work.end_ns - work.start_ns <= max_tiny_ns && work.kind != WorkKind::graph) {
      burst.members.emplace_back(call, work.work);
      // Work that had been queued for a while was not waiting for its launch.
      if (minus(work.start_ns, call->end_ns()) <= max_gap_ns) burst.time_ns += gap_ns;
      burst.gpu_ns += work.end_ns - work.start_ns;
    }
    previous = call;
    busy_until_ns = std::max(busy_until_ns, work.end_ns);
  }
  bursts.close(burst);
}

// If the GPU is done soon after a quick burst is, its kernels were no longer than the launches were
// apart. The time is that of the bursts.
void infer(const Timeline& timeline, Bursts& bursts) {
  constexpr size_t max_still_queued = 64;
  struct Thread {
    Burst burst;
    uint64_t last_ns = 0;
  };
  std::unordered_map<uint32_t, Thread> threads;
  for (const TimedCall& call : timeline.calls) {
    if (!call.submits && !drains(call)) continue;
    auto& [burst, last_ns] = threads[call.tid];
    const uint64_t apart_ns = minus(call.end_ns(), std::exchange(last_ns, call.end_ns()));
    if (!call.submits) {
      bursts.close(burst, apart_ns < burst.time_ns / std::max<size_t>(4, burst.members.size() /
                                                                             max_still_queued));
    } else if (apart_ns <= max_tiny_ns) {
      burst.members.emplace_back(&call, call.subject);
      burst.time_ns += apart_ns;
    }
  }
}

void find_bursts(const Analysis& analysis, Bursts& bursts) {
  const bool measured = analysis.capture.header.mode == Mode::full;
  (measured ? measure : infer)(*analysis.timeline, bursts);
}

// The best example is in the middle of the longest burst.
EventLister calls_in_bursts(Ref culprit) {
  return [culprit](const EventSearch& search) {
    Bursts bursts;
    bursts.visit = [&](const Burst& burst) {
      for (size_t i = 0; i < burst.members.size(); ++i) {
        const auto& [call, work] = burst.members[i];
        search.offer({call, std::min(i + 1, burst.members.size() - i), work == culprit ? 1U : 0U});
      }
    };
    find_bursts(search.analysis, bursts);
  };
}

}  // namespace

std::vector<Finding> find_launch_bound(const Analysis& analysis) {
  if (analysis.timeline == nullptr || analysis.has_finding("launch-blocking") ||
      analysis.has_finding("queue-full") || analysis.has_finding("thread-contention") ||
      analysis.has_finding("managed-count")) {
    return {};
  }
  const Capture& capture = analysis.capture;
  const bool measured = capture.header.mode == Mode::full;
  Bursts bursts;
  find_bursts(analysis, bursts);
  // What the tracer is known to have added to the gaps is not the program's.
  uint64_t tracer_ns = capture.recording_ns;
  for (const auto& [ref, site] : capture.sites.calls) {
    if (bursts.sites.contains(ref)) tracer_ns += site.stalls.tracer_ns;
  }
  const uint64_t time_ns =
      minus(bursts.time_ns,
            static_cast<uint64_t>(analysis.event_share() *
                                  static_cast<double>(std::min(tracer_ns, bursts.time_ns / 2))));
  if (bursts.launches < min_launches || time_ns <= bursts.gpu_ns) return {};

  Finding finding{.id = "launch-bound",
                  .measured = measured,
                  .call = "cudaLaunchKernel",
                  .time_ns = time_ns,
                  .min_share = large_share,
                  .culprit = bursts.works.top(),
                  .from_events = true};
  const SiteGroups groups = group_sites(analysis, bursts.sites);
  if (!groups.empty()) set_sites(finding, analysis, groups);
  finding.evidence.events = calls_in_bursts(finding.culprit);
  const std::string each = analysis.time(time_ns / bursts.launches);
  finding.summary =
      measured
          ? counted(bursts.launches, "kernel or copy", "kernels and copies") + " ran for " +
                analysis.time(bursts.gpu_ns / bursts.launches) + " each, and the GPU then waited " +
                each + " for the next: " + analysis.time(time_ns) + " in all."
          : counted(bursts.launches, "launch", "launches") + " were " + each + " apart, " +
                analysis.time(time_ns) + " in all, and the GPU kept up with them.";
  finding.summary += " The most frequent was " + analysis.describe(finding.culprit) + '.';
  finding.advice = "Capture them in a CUDA graph, or fuse them into fewer.";
  return {finding};
}

}  // namespace cutrace
