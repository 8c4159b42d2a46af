// `default-stream`: work in the legacy default stream holds up other streams.
#include <unordered_map>
#include <utility>

#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_delay_ns = 20'000;
constexpr uint64_t max_hand_off_ns = 50'000;
constexpr uint64_t min_held = 3;

// When the program asked streams to wait for events, and so for an order.
std::vector<uint64_t> explicit_waits(const Facts& facts, DeviceId device) {
  std::vector<uint64_t> times;
  for (const TimedCall& call : facts.timeline->calls) {
    if (facts.operation_of(call.call).runtime_name == "cudaStreamWaitEvent" &&
        may_be_same(call.device, device)) {
      times.push_back(call.start_ns);
    }
  }
  return times;
}

// Work in the legacy stream that kept another stream waiting.
struct HoldUp {
  const GpuEvent &holder, &held;
  Ref holder_site, held_site;
  uint64_t delay_ns;  // no moment is counted twice
};

template <typename Visit>
void each_hold_up(const Facts& facts, DeviceId device, Visit visit) {
  const Timeline& timeline = *facts.timeline;
  std::optional<std::vector<uint64_t>> waits;
  std::unordered_map<uint32_t, size_t> last_legacy;   // by context
  std::unordered_map<uint32_t, uint64_t> stream_end;  // of blocking streams
  uint64_t counted_until_ns = 0;

  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    if (facts.gpu_of(work.device) != device) continue;
    if (work.stream_kind == StreamKind::legacy) last_legacy[work.context] = i;
    if (work.stream_kind != StreamKind::blocking) continue;
    const uint64_t stream_free_ns = std::exchange(stream_end[work.stream], work.end_ns);
    const auto legacy = last_legacy.find(work.context);
    if (legacy == last_legacy.end()) continue;
    const GpuEvent& holder = timeline.gpu[legacy->second];
    const TimedCall* first = timeline.submitter(legacy->second);
    const TimedCall* second = timeline.submitter(i);
    if (first == nullptr || second == nullptr) continue;
    const uint64_t ready_ns = std::max(stream_free_ns, second->end_ns());
    if (minus(holder.end_ns, ready_ns) < min_delay_ns ||
        work.start_ns - holder.end_ns > max_hand_off_ns) {
      continue;
    }
    if (!waits) waits = explicit_waits(facts, device);
    const auto wait = std::lower_bound(waits->begin(), waits->end(), first->start_ns);
    if (wait != waits->end() && *wait < second->start_ns) continue;

    const uint64_t delay_ns = minus(holder.end_ns, std::max(ready_ns, counted_until_ns));
    counted_until_ns = std::max(counted_until_ns, holder.end_ns);
    visit(HoldUp{holder, work, first->site, second->site, delay_ns});
  }
}

// Two kernels that each fill the GPU would take turns in any streams.
bool leaves_room(const Capture& capture, const GpuEvent& work) {
  constexpr uint64_t half_an_sm = 1024, least_block = 64;  // in threads
  const LaunchShape* shape = find_in(capture.shapes, work.detail);
  const Device* card = capture.device(work.device);
  return work.kind != WorkKind::kernel || shape == nullptr || card == nullptr ||
         shape->blocks() * std::max(shape->threads_per_block(), least_block) <=
             half_an_sm * static_cast<uint64_t>(card->block.multiprocessors);
}

// Of the work in blocking streams.
uint64_t time_in_streams(const Facts& facts, DeviceId device) {
  uint64_t time_ns = 0;
  for (const GpuEvent& work : facts.timeline->gpu) {
    if (facts.gpu_of(work.device) == device && work.stream_kind == StreamKind::blocking) {
      time_ns += work.end_ns - work.start_ns;
    }
  }
  return time_ns;
}

}  // namespace

std::vector<Detection> find_default_stream(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (facts.timeline == nullptr) return {};
  Tally<Ref> holders, holder_sites, held_sites;
  uint64_t held = 0, time_ns = 0, could_overlap_ns = 0;
  each_hold_up(facts, inquiry.device, [&](const HoldUp& one) {
    ++held;
    time_ns += one.delay_ns;
    if (leaves_room(facts.capture, one.holder) || leaves_room(facts.capture, one.held)) {
      could_overlap_ns += one.delay_ns;
    }
    holders[one.holder.work] += one.delay_ns;
    holder_sites[one.holder_site] += one.delay_ns;
    held_sites[one.held_site] += one.delay_ns;
  });
  if (held < min_held) return {};

  Detection finding{.id = "default-stream",
                    .measured = true,
                    .call = "cudaLaunchKernel",
                    .time_ns = time_ns,
                    .time_kind = TimeKind::held_on_gpu,
                    .min_share = pattern_share,
                    .culprit = holders.top(),
                    .device = if_known(inquiry.device),
                    .from_events = true,
                    .needs_gain = true,
                    .figures = {{"hold_ups", held}}};
  const SiteGroups groups = group_sites(inquiry, holder_sites);
  if (!groups.empty()) set_sites(finding, facts, groups);
  finding.evidence.events = [culprit = finding.culprit,
                             device = inquiry.device](const EventSearch& search) {
    each_hold_up(search.facts, device, [&](const HoldUp& one) {
      search.offer({&one.holder, one.delay_ns, one.holder.work == culprit ? 1U : 0U});
    });
  };
  relate(finding, facts, "held up", group_sites(inquiry, held_sites));
  const uint64_t overlap_ns = std::min(could_overlap_ns, time_in_streams(facts, inquiry.device));
  const auto holds_up = [holders](const Moment& moment) { return holders.contains(moment.work); };
  finding.fix = {part_of(inquiry, holds_up, facts.in_whole_run(overlap_ns))};
  return {finding};
}

}  // namespace cutrace
