#include "analysis/gpu_fault.hpp"

namespace cutrace {
namespace {

// A launch blocks once about 1,020 are pending, so those further back on a stream have finished.
constexpr uint32_t most_queued_launches = 1024;

// What is known of one stream, going back from the fault.
struct StreamHealth {
  uint64_t finished_before_ns = 0;  // all launches that had returned by then
  uint32_t later_launches = 0;
};

// The starts of the launches that were seen to run, by a record or by the probe.
std::set<uint64_t> seen_to_run(const Timeline& timeline, uint64_t from_ns) {
  std::set<uint64_t> starts;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const TimedCall* call = timeline.submitter(i);
    // A graph has a record as soon as one of its nodes has.
    if (call == nullptr || timeline.gpu[i].kind == WorkKind::graph) continue;
    if (call->start_ns >= from_ns) starts.insert(call->start_ns);
  }
  for (const ProbeEvent& timed : timeline.all<ProbeEvent>()) starts.insert(timed.start_ns);
  return starts;
}

// Unlike the list of unfinished launches, this errs towards keeping a launch. So an event proves
// nothing, since what came before its record is unknown.
std::vector<const TimedCall*> unproven_launches(const Timeline& timeline, const FaultBlock& fault,
                                                bool& reaches_start) {
  auto calls = starting_in(timeline.calls, 0, fault.failed.time_ns + 1);
  const auto is_on_gpu = [&](const TimedCall& call) {
    return may_be_same(call.device, fault.failed.device);
  };
  const auto sync = std::find_if(calls.rbegin(), calls.rend(), [&](const TimedCall& call) {
    return call.drains == Drains::device && is_on_gpu(call);
  });
  const uint64_t synced_ns = sync != calls.rend() ? sync->start_ns : 0;
  const std::set<uint64_t> ran = seen_to_run(timeline, synced_ns);
  std::map<StreamKey, StreamHealth> streams;
  std::vector<const TimedCall*> launches;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (!is_on_gpu(*call) || (call->stream() == 0 && !call->submits)) continue;
    StreamHealth& stream = streams[call->stream()];
    if (call->drains == Drains::stream) {
      stream.finished_before_ns = std::max(stream.finished_before_ns, call->start_ns);
    }
    if (!call->submits) continue;
    const bool is_over = call->end_ns() <= std::max(synced_ns, stream.finished_before_ns) ||
                         stream.later_launches++ >= most_queued_launches;
    const bool has_run = ran.contains(call->start_ns);
    if (is_over || has_run) {
      stream.finished_before_ns = std::max(stream.finished_before_ns, call->start_ns);
    }
    // A kernel that reads a bad address leaves no record. One that is stopped otherwise may.
    if (!is_over && !(has_run && fault.code == illegal_address_error)) launches.push_back(&*call);
  }
  reaches_start =
      synced_ns == 0 && (streams.empty() || std::ranges::any_of(streams, [](auto& entry) {
                           return entry.second.finished_before_ns == 0;
                         }));
  return launches;
}

// In `light`, most quick launches go without Python's frames. Such a launch has the line of its
// kernel's other launches, if they all have one.
class LaunchLines {
 public:
  explicit LaunchLines(const Facts& facts) : locator_(facts.locator) {
    for (const auto& [ref, site] : facts.capture.sites.calls) {
      if (facts.operation_of(site.call).category != Category::launch) continue;
      sites.push_back(&site);
      const Location& line = locator_.at(site.stack);
      if (!line.python || facts.capture.header.mode != Mode::light) continue;
      Where& only = by_work_.try_emplace(site.subject, Where{site.stack, site.range}).first->second;
      if (&locator_.at(only.stack) != &line) only = {};
    }
  }

  Where of(const SiteBlock& site) const {
    const Where* usual = locator_.at(site.stack).python ? nullptr : find_in(by_work_, site.subject);
    return usual != nullptr ? *usual : Where{site.stack, site.range};
  }

  std::vector<const SiteBlock*> sites;

 private:
  const Locator& locator_;
  std::map<Ref, Where> by_work_;
};

std::vector<Suspect> suspects_among(const Facts& facts,
                                    std::span<const TimedCall* const> launches) {
  using Key = std::pair<Ref, const Location*>;
  const LaunchLines lines(facts);
  std::map<Key, Suspect> by_line;
  for (const TimedCall* call : launches) {
    const SiteBlock* site = find_in(facts.capture.sites.calls, call->site);
    const Where where = site != nullptr ? lines.of(*site) : Where{};
    Suspect& suspect = by_line[{call->subject, &facts.locator.at(where.stack)}];
    suspect = {call->subject, where, suspect.count + 1, call->start_ns,
               suspect.has_own_line || (site != nullptr && where.stack == site->stack)};
  }
  std::map<Key, uint64_t> in_run;
  for (const SiteBlock* site : lines.sites) {
    in_run[{site->subject, &facts.locator.at(lines.of(*site).stack)}] += site->count;
  }
  std::vector<Suspect> suspects;
  for (auto& [key, suspect] : by_line) {
    suspect.is_new = in_run[key] <= suspect.count;
    suspects.push_back(suspect);
  }
  std::ranges::sort(suspects, {},
                    [](const Suspect& one) { return std::pair(!one.is_new, one.oldest_ns); });
  return suspects;
}

}  // namespace

const Suspect* GpuFault::likeliest() const {
  if (suspects.empty()) return nullptr;
  return suspects.size() == 1 || (suspects[0].is_new && !suspects[1].is_new) ? suspects.data()
                                                                             : nullptr;
}

std::optional<GpuFault> gpu_fault(const Facts& facts) {
  const auto& blocks = facts.capture.rows<FaultBlock>();
  if (blocks.empty()) return std::nullopt;
  GpuFault fault{blocks.front()};
  const FailedCall& failed = fault.block.failed;
  if (facts.capture.has_flag(flag_launch_blocking) && fault.block.work != 0) {
    fault.suspects = {{fault.block.work, {failed.stack, failed.range}, 1, failed.time_ns, true}};
    return fault;
  }
  fault.has_all_suspects = false;
  if (facts.whole == nullptr) return fault;
  bool reaches_start = false;
  fault.suspects =
      suspects_among(facts, unproven_launches(*facts.whole, fault.block, reaches_start));
  const bool has_every_call = facts.whole->share >= 1 && !facts.capture.has_flag(flag_attached);
  fault.has_all_suspects =
      (has_every_call || !reaches_start) && facts.capture.header.window.description == 0;
  return fault;
}

}  // namespace cutrace
