// `launch-bound`: kernels or copies are so short that the GPU mostly waits for the next one.
#include <unordered_map>
#include <utility>

#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t max_tiny_ns = 20'000;
// After a longer gap, the host was busy with other things.
constexpr uint64_t max_gap_ns = 100'000, max_python_gap_ns = 250'000;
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

// A query that finds work done has not waited for it.
bool drains(const TimedCall& call) {
  return call.drains != Drains::nothing && call.scope != WaitScope::never;
}

bool drains_gpu(const TimedCall& call, DeviceId device) {
  return drains(call) && (call.drains == Drains::any || may_be_same(call.device, device));
}

// The time is that for which the GPU stood idle between tiny pieces of work.
void measure(const Facts& facts, DeviceId device, Bursts& bursts) {
  const Timeline& timeline = *facts.worked;
  const ptrdiff_t max_calls_between = 32 * std::max<ptrdiff_t>(std::ssize(facts.gpus), 1);
  Burst burst;
  const TimedCall* previous = nullptr;
  uint64_t busy_until_ns = 0;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    if (facts.gpu_of(work.device) != device) continue;
    const TimedCall* call = timeline.submitter(i);
    // While a thread waits for another GPU, it is not its launches that this one waits for.
    const auto interrupts = [&](const TimedCall& between) {
      return between.tid == call->tid ? drains(between) : drains_gpu(between, device);
    };
    const uint64_t gap_ns = minus(work.start_ns, busy_until_ns);
    const SiteBlock* site = find_in(facts.capture.sites.calls, work.site);
    const bool is_python =
        gap_ns > max_gap_ns && site != nullptr && facts.locator.at(site->stack).python;
    const bool follows = call != nullptr && previous != nullptr && previous < call &&
                         call - previous <= max_calls_between &&
                         gap_ns <= (is_python ? max_python_gap_ns : max_gap_ns) &&
                         std::none_of(previous, call + 1, interrupts);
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
void infer(const Facts& facts, DeviceId device, Bursts& bursts) {
  constexpr size_t max_still_queued = 64, max_members = size_t{1} << 20;
  struct Thread {
    Burst burst;
    uint64_t last_ns = 0;
  };
  std::unordered_map<uint32_t, Thread> threads;
  for (const TimedCall& call : facts.timeline->calls) {
    if (call.submits ? facts.gpu_of(call.device) != device : !drains_gpu(call, device)) continue;
    auto& [burst, last_ns] = threads[call.tid];
    // That another stream is done says nothing of this one.
    if (call.scope == WaitScope::sync_stream && call.stream() != 0 && !burst.members.empty() &&
        call.stream() != burst.members.back().first->stream()) {
      continue;
    }
    const uint64_t apart_ns = minus(call.end_ns(), std::exchange(last_ns, call.end_ns()));
    if (!call.submits) {
      bursts.close(burst, apart_ns < burst.time_ns / std::max<size_t>(4, burst.members.size() /
                                                                             max_still_queued));
    } else if (apart_ns <= max_tiny_ns && burst.members.size() < max_members) {
      burst.members.emplace_back(&call, call.subject);
      burst.time_ns += apart_ns;
    }
  }
}

// A run that fell back to `light` has work for only its beginning.
bool has_work_throughout(const Facts& facts) {
  return facts.worked != nullptr &&
         (facts.capture.header.mode == Mode::full || facts.capture.is_estimated());
}

void find_bursts(const Facts& facts, DeviceId device, Bursts& bursts) {
  (has_work_throughout(facts) ? measure : infer)(facts, device, bursts);
}

// The best example is in the middle of the longest burst.
EventLister calls_in_bursts(Ref culprit, DeviceId device) {
  return [culprit, device](const EventSearch& search) {
    Bursts bursts;
    bursts.visit = [&](const Burst& burst) {
      for (size_t i = 0; i < burst.members.size(); ++i) {
        const auto& [call, work] = burst.members[i];
        const auto recorded = starting_in(search.timeline.calls, call->start_ns, UINT64_MAX);
        if (recorded.empty()) continue;
        search.offer({recorded.data(), std::min(i + 1, burst.members.size() - i),
                      work == culprit ? 1U : 0U});
      }
    };
    find_bursts(search.facts, device, bursts);
  };
}

bool goes_with_a_graph(const Moment& moment) {
  const Spent spent = moment.spent;
  return spent == Spent::launching || spent == Spent::queued ||
         (moment.is_brief && (spent == Spent::host_work || spent == Spent::unexplained ||
                              spent == Spent::copying || spent == Spent::other_call));
}

}  // namespace

std::vector<Detection> find_launch_bound(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (facts.timeline == nullptr) return {};
  const Capture& capture = facts.capture;
  const bool has_work = has_work_throughout(facts);
  const double share = has_work ? facts.worked->share : facts.event_share();
  Bursts bursts;
  find_bursts(facts, inquiry.device, bursts);
  // What the tracer is known to have added to the gaps is not the program's.
  uint64_t tracer_ns = capture.recording_ns;
  for (const auto& [ref, site] : capture.sites.calls) {
    if (bursts.sites.contains(ref)) tracer_ns += site.stalls.tracer_ns;
  }
  const uint64_t time_ns = minus(
      bursts.time_ns,
      static_cast<uint64_t>(share * static_cast<double>(std::min(tracer_ns, bursts.time_ns / 2))));
  if (bursts.launches < min_launches || time_ns <= bursts.gpu_ns ||
      (facts.budget && static_cast<double>(time_ns) <
                           share * static_cast<double>(facts.budget->steady_ns()) / 10)) {
    return {};
  }

  Detection finding{
      .id = "launch-bound",
      .measured = capture.header.mode == Mode::full,
      .call = "cudaLaunchKernel",
      .time_ns = static_cast<uint64_t>(static_cast<double>(time_ns) * facts.event_share() / share),
      .time_kind = TimeKind::launch_gaps,
      .min_share = large_share,
      .culprit = bursts.works.top(),
      .device = if_known(inquiry.device),
      .from_events = true,
      .fix = {goes_with_a_graph},
      .needs_gain = true};
  const SiteGroups groups = group_sites(inquiry, bursts.sites);
  if (!groups.empty()) set_sites(finding, facts, groups);
  finding.evidence.events = calls_in_bursts(finding.culprit, inquiry.device);
  finding.figures = {{"launches", bursts.launches}, {"mean_gap_ns", time_ns / bursts.launches}};
  if (has_work) finding.add_figures({{"mean_running_ns", bursts.gpu_ns / bursts.launches}});
  return {finding};
}

}  // namespace cutrace
