#include "analysis/script.hpp"

#include <numeric>
#include <tuple>

#include "analysis/budget_from_events.hpp"
#include "support/ordering.hpp"

namespace cutrace {
namespace {

constexpr size_t max_script_calls = 100'000;

// The most that the host needs to get from one launch to the next, if it does nothing else.
constexpr uint64_t brief_native_ns = 50'000, brief_python_ns = 250'000;

// What tracing adds between two of a Python framework's launches, in calls that leave no record.
constexpr uint64_t unseen_in_python_ns = 1000;

// What a graph's launch takes at the most. To time its nodes, CUPTI makes it far slower.
constexpr uint64_t graph_launch_ns = 20'000;

// A launch takes less than this unless something holds it up.
constexpr uint64_t held_launch_ns = 10'000;

bool waits_for_gpu(const Capture& capture, const TimedCall& call, const SiteBlock* site) {
  if (call.result() != 0) return false;
  if (call.drains != Drains::nothing) return true;
  if (call.submits && capture.has_flag(flag_launch_blocking)) return true;
  return site != nullptr && (site->cause == Cause::pageable || site->blocked_wait_ns > 0 ||
                             (site->cause == Cause::deep_queue && capture.is_estimated()) ||
                             (site->stalls.queue_ns > 0 && call.duration_ns > held_launch_ns));
}

void tell_host(const Facts& facts, std::span<const TimedCall> calls, IdleBlame& host) {
  const Capture& capture = facts.capture;
  host.facts.is_sampled = !capture.rows<SamplerBlock>().empty();
  host.facts.recording_ns = mean_recording_ns(capture);
  for (const TimedCall& event : calls) {
    const SiteBlock* site = find_in(capture.sites.calls, event.site);
    HostCall call = host_call(event, facts.operation_of(event.call).category, site);
    call.waits = waits_for_gpu(capture, event, site);
    host.thread(event.tid).add(call);
    if (site == nullptr || call.correlation == 0) continue;
    for (const CallStall& stall : stalls_of(capture, event, *site)) {
      host.facts.stalls.emplace(call.correlation, stall);
    }
  }
  for (const SampleEvent& sample : facts.worked->all<SampleEvent>()) {
    if (sample.end_ns >= calls.front().start_ns) host.add(sample);
  }
  host.put_in_order();
}

class Scribe {
 public:
  Scribe(const Facts& facts, IdleBlame& host, DeviceId device, Script& script)
      : facts_(facts),
        host_(host),
        device_(device),
        script_(script),
        counted_(facts.capture.part.value_or(RunPart{recorded_spans(facts.capture)})) {}

  void write(uint64_t until_ns) {
    const Timeline& timeline = *facts_.worked;
    std::vector<std::pair<const GpuEvent*, const TimedCall*>> runs;
    std::vector<const TimedCall*> submitters;
    for (const GpuEvent& run : starting_in(timeline.gpu, script_.from_ns, until_ns)) {
      if (run.device != device_) continue;
      const TimedCall* call = timeline.submitter(static_cast<size_t>(&run - timeline.gpu.data()));
      runs.emplace_back(&run, call);
      if (call != nullptr) submitters.push_back(call);
    }
    if (submitters.empty()) return;
    order_by(submitters.begin(), submitters.end());
    for (const TimedCall* call : submitters) {
      add_host(call->tid, call->end_ns(), call);
      feeders_.fed(call->tid);
    }
    add_host(feeders_.latest(), until_ns, nullptr);
    if (script_.pieces.empty()) return;
    for (const auto& [run, call] : runs) add_work(*run, call);
    script_.by_end.resize(script_.work.size());
    std::iota(script_.by_end.begin(), script_.by_end.end(), 0);
    order_by(script_.by_end.begin(), script_.by_end.end(),
             [&](uint32_t place) { return script_.work[place].awaited_ns; });
    add_up();
  }

 private:
  uint32_t kind_of(const Moment& moment) {
    const auto [known, is_new] = numbers_.try_emplace(
        {moment.row(), moment.is_brief, moment.is_parked, moment.listens}, script_.kinds.size());
    if (is_new) script_.kinds.push_back({moment});
    return known->second;
  }

  StackRef stack_of(const TimedCall* call) const {
    const SiteBlock* site =
        call != nullptr ? find_in(facts_.capture.sites.calls, call->site) : nullptr;
    return site != nullptr ? site->stack : 0;
  }

  uint64_t written_until_ns() const { return script_.start_of(script_.pieces.size()); }

  // Up to the end of a call that submits, or to the end of the run. Time that does not count is
  // written as the tracer's, which no replay has.
  void add_host(uint32_t tid, uint64_t until_ns, const TimedCall* call) {
    while (written_until_ns() < until_ns) {
      const uint64_t from_ns = written_until_ns();
      const auto span = counted_.reaching(from_ns);
      const uint64_t next_ns = span != counted_.spans.end() ? span->from_ns : until_ns;
      if (next_ns <= from_ns) {
        add_doings(tid, from_ns, std::min(span->to_ns, until_ns), call);
        continue;
      }
      script_.pieces.push_back({std::min(next_ns, until_ns), kind_of({{.spent = Spent::tracer}})});
      script_.skipped_ns += minus(written_until_ns(), std::max(from_ns, script_.steady_from_ns));
    }
  }

  void add_doings(uint32_t tid, uint64_t from_ns, uint64_t until_ns, const TimedCall* call) {
    const std::span<const Doing> doings = host_.explain(tid, feeders_, from_ns, until_ns);
    uint64_t paused_ns = 0;
    for (const Doing& doing : doings) {
      if (doing.spent >= Spent::host_work) paused_ns += doing.to_ns - doing.from_ns;
    }
    const bool is_python = facts_.locator.at(stack_of(call)).python;
    const bool is_brief =
        call != nullptr && paused_ns <= (is_python ? brief_python_ns : brief_native_ns);
    const bool is_graph = script_.had_cupti && call != nullptr && call->submits &&
                          facts_.capture.work(call->subject).kind == WorkKind::graph;
    uint64_t unseen_ns = script_.had_cupti && is_python && is_brief ? unseen_in_python_ns : 0;
    for (const Doing& doing : doings) {
      const uint64_t length_ns = doing.to_ns - doing.from_ns;
      uint64_t tracer_ns = doing.spent == Spent::host_work ? std::min(unseen_ns, length_ns / 3) : 0;
      unseen_ns -= tracer_ns;
      if (is_graph && doing.spent == Spent::launching && !doing.waits) {
        tracer_ns = minus(length_ns, graph_launch_ns);
      }
      if (tracer_ns > 0) {
        script_.pieces.push_back({doing.from_ns + tracer_ns, kind_of({{.spent = Spent::tracer}})});
      }
      const BudgetKey key{doing.stack, doing.after, 0, 0, 0, device_, doing.spent};
      const uint32_t kind =
          kind_of({key, is_brief, doing.has(SampleEvent::parked), doing.has(SampleEvent::listens)});
      std::vector<Script::Piece>& pieces = script_.pieces;
      if (!pieces.empty() && pieces.back().kind == kind && doing.spent >= Spent::host_work) {
        pieces.back().end_ns = doing.to_ns;
      } else if (doing.from_ns < doing.to_ns) {
        pieces.push_back({doing.to_ns, kind, doing.waits});
      }
    }
  }

  uint32_t piece_ending_from(uint64_t time_ns) const {
    const auto found =
        std::ranges::lower_bound(script_.pieces, time_ns, {}, &Script::Piece::end_ns);
    return static_cast<uint32_t>(std::min(found, script_.pieces.end() - 1) -
                                 script_.pieces.begin());
  }

  void add_work(const GpuEvent& run, const TimedCall* call) {
    Script::Work work{run.start_ns, run.end_ns, run.start_ns, run.end_ns,
                      kind_of({{stack_of(call), 0, 0, run.work, 0, device_, Spent::busy}})};
    if (call != nullptr) work.ready_ns = std::clamp(call->end_ns(), script_.from_ns, run.start_ns);
    work.piece = piece_ending_from(work.ready_ns);
    work.is_in_call =
        call != nullptr && run.start_ns < call->end_ns() && script_.pieces[work.piece].waits;
    if (work.is_in_call) {
      work.ready_ns = script_.start_of(work.piece);
      work.awaited_ns = std::min(run.end_ns, call->end_ns());
    }
    script_.work.push_back(work);
  }

  void add_up() {
    const auto steady = [&](uint64_t from_ns, uint64_t to_ns) {
      return minus(to_ns, std::max(from_ns, script_.steady_from_ns));
    };
    uint64_t busy_until_ns = 0;
    auto next = script_.work.begin();
    for (size_t i = 0; i < script_.pieces.size(); ++i) {
      const uint64_t from_ns = script_.start_of(i), to_ns = script_.pieces[i].end_ns;
      Script::Kind& host = script_.kinds[script_.pieces[i].kind];
      host.time_ns += steady(from_ns, to_ns);
      for (; next != script_.work.end() && next->start_ns < to_ns; ++next) {
        host.budget_ns += steady(std::max(from_ns, busy_until_ns), next->start_ns);
        Script::Kind& work = script_.kinds[next->kind];
        work.time_ns += steady(next->start_ns, next->end_ns);
        work.budget_ns += steady(std::max(next->start_ns, busy_until_ns), next->end_ns);
        busy_until_ns = std::max(busy_until_ns, next->end_ns);
      }
      host.budget_ns += steady(std::max(from_ns, busy_until_ns), to_ns);
    }
  }

  const Facts& facts_;
  IdleBlame& host_;
  const DeviceId device_;
  Script& script_;
  const RunPart counted_;
  Feeders feeders_;
  std::map<std::tuple<Moment::Row, bool, bool, bool>, uint32_t> numbers_;
};

}  // namespace

std::map<DeviceId, Script> scripts_of(const Facts& facts) {
  std::map<DeviceId, Script> scripts;
  if (!facts.budget || facts.worked == nullptr) return scripts;
  const Budget& budget = *facts.budget;
  // Calls go on being recorded after a fall back to `light`.
  std::span<const TimedCall> calls = starting_in(facts.worked->calls, 0, budget.until_ns);
  if (calls.empty()) return scripts;
  calls = calls.last(std::min(calls.size(), max_script_calls / budget.devices.size()));
  IdleBlame host;
  tell_host(facts, calls, host);
  for (const DeviceBudget& device : budget.devices) {
    Script& script = scripts[device.ordinal];
    script.had_cupti = !budget.is_estimated;
    script.from_ns = std::max(budget.from_ns, calls.front().start_ns);
    script.steady_from_ns = std::max(script.from_ns, budget.from_ns + budget.warm_up_ns);
    Scribe(facts, host, device.ordinal, script).write(budget.until_ns);
    if (script.work.empty()) scripts.erase(device.ordinal);
  }
  return scripts;
}

}  // namespace cutrace
