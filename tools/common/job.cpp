#include "tools/common/job.hpp"

#include <set>

#include "summary/causes.hpp"
#include "tools/common/ranks.hpp"
#include "tools/ranks/between_ranks.hpp"

namespace cutrace {
namespace {

uint64_t collective_time(const Capture& capture, const BusyGpu& gpu) {
  uint64_t sum_ns = 0;
  for (const Work* work : works_of(capture, {WorkKind::kernel})) {
    if (!is_collective(work->name)) continue;
    for (const auto& [device, runs] : work->by_device) {
      if (!gpu.ordinal || device == device_id(*gpu.ordinal)) sum_ns += runs.total_ns;
    }
  }
  return sum_ns;
}

std::optional<BriefBudget> brief_budget(const Analysis& analysis) {
  const DeviceBudget* device = busiest_device(analysis);
  if (device == nullptr || !analysis.budget) return std::nullopt;
  const auto share = [&](uint64_t ns) {
    return static_cast<double>(ns) /
           static_cast<double>(std::max<uint64_t>(device->busy_ns + device->idle_ns, 1));
  };
  BriefBudget brief{share(device->idle_ns)};
  if (const std::optional<Steps>& steps = analysis.budget->steps) {
    brief.steps = steps->count;
    brief.step_p50_ns = steps->p50_ns;
  }
  for (const CauseShare& cause : causes_on(*device)) {
    if (cause.spent == Spent::busy) continue;
    brief.cause = cause.spent;
    brief.cause_share = share(cause.time_ns);
    if (cause.is_spread) {
      brief.site = cause.own_line;
    } else if (!cause.lines.empty()) {
      brief.site = place_text(*cause.lines.front().longest);
    }
    break;
  }
  return brief;
}

JobProcess facts_of(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  const TimeSplit& split = analysis.split;
  JobProcess process;
  process.file = capture.path;
  process.program = capture.program;
  process.host = capture.host;
  if (!capture.devices.empty()) process.device = capture.devices.front().name;
  for (const Finding& finding : analysis.findings) {
    if (finding.is_fault() && process.top_finding.empty()) process.top_finding = finding.id;
    process.has_failure_finding |= finding.is_failure;
  }
  process.peer = peer_of(analysis);
  process.pid = capture.header.pid;
  process.ranks = static_cast<uint32_t>(minus(capture.header.job.ranks, 1));
  process.rank = capture.rank();
  process.mode = capture.header.mode;
  process.state = capture.state;
  process.job = job_name(capture);
  process.exit_status = capture.exit_status();
  process.failure = failure_of(capture);
  process.start_unix_ns = capture.header.start_unix_ns;
  process.last_unix_ns = process.start_unix_ns + analysis.totals.duration_ns;
  process.run_ns = split.steady_ns();
  process.in_cuda_ns = minus(split.total_ns, split.startup_ns + split.tracer_ns);
  process.waiting_ns = split.waiting_ns;
  process.gpu_busy_ns = split.gpu_busy_ns;
  process.is_narrowed = capture.part.has_value();
  process.budget = brief_budget(analysis);
  process.gpus = busy_gpus(capture);
  process.has_several_gpus = used_several_gpus(capture);
  for (const BusyGpu& gpu : process.gpus.empty() ? std::vector<BusyGpu>(1) : process.gpus) {
    const uint64_t collective_ns = collective_time(capture, gpu);
    process.collective_ns = std::max(process.collective_ns, collective_ns);
    process.own_work_ns = std::max(process.own_work_ns, minus(gpu.busy_ns, collective_ns));
  }
  return process;
}

// One way in which a process can hold up the rest.
struct Sign {
  uint64_t (*measure)(const JobProcess&);
  bool least_is_last;
  const char* wording;
  const char* with_several_gpus = wording;
};

// The others wait for the straggler inside their collectives, so it alone spends little time there.
constexpr Sign signs[] = {
    {[](const JobProcess& p) { return p.collective_ns; }, true,
     "the others waited for it in collectives, where it spent "},
    {[](const JobProcess& p) { return p.own_work_ns; }, false, "its GPU worked for ",
     "its busiest GPU worked for "},
    {[](const JobProcess& p) { return minus(p.in_cuda_ns, p.collective_ns); }, false,
     "its CUDA calls took "},
    {[](const JobProcess& p) { return p.run_ns; }, false, "after start-up it ran for "},
};

uint64_t slowest_after_first_use(const Capture& capture, const Operation& operation) {
  uint64_t slowest_ns = 0;
  for (const auto& [call, wait, own_ns] : slow_calls(capture, operation)) {
    const uint64_t first_use_ns = call.startup_ns + (wait ? wait->stalls.loading_ns() : 0);
    slowest_ns = std::max(slowest_ns, minus(call.duration_ns, first_use_ns));
  }
  return slowest_ns;
}

uint64_t median_of(std::vector<uint64_t> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

std::string failure_of(const Capture& capture) {
  if (capture.state == ProcessState::running) return {};
  if (const auto status = capture.exit_status()) {
    return *status != 0 ? "exited with status " + std::to_string(*status) : "";
  }
  return capture.state == ProcessState::cut_short ? "crashed or was killed" : "";
}

std::string JobProcess::label() const {
  const std::string place = "pid " + std::to_string(pid) + " on " + cut_to(host, 64);
  return rank ? "rank " + std::to_string(*rank) + " (" + place + ')' : place;
}

const BusyGpu* JobProcess::busiest_gpu() const {
  return gpus.empty() ? nullptr : &*std::ranges::max_element(gpus, {}, &BusyGpu::busy_ns);
}

void Job::add(const Analysis& analysis) {
  for (const Operation& operation : analysis.operations) {
    const CallFigures& figures = operation.figures;
    JobTimes& call = calls[std::string(operation.key())];
    call.time.add(figures);
    call.errors += figures.errors;
    call.wait_ns += figures.wait_ns;
    const uint64_t first_use_ns = figures.startup_ns + figures.stalls.loading_ns();
    const uint64_t slowest_ns = slowest_after_first_use(analysis.capture, operation);
    call.first_use_ns += first_use_ns;
    call.rest_ns += minus(figures.total_ns, first_use_ns + slowest_ns);
    call.warm_max_ns = std::max(call.warm_max_ns, slowest_ns);
  }
  add_works(analysis);
  std::set<const JobFinding*> counted;  // a process can have one finding for each of its GPUs
  for (const Finding& finding : analysis.findings) {
    if (!finding.is_fault()) continue;
    const auto of_call = std::find_if(analysis.operations.begin(), analysis.operations.end(),
                                      [&](auto& call) { return call.is_called(finding.call); });
    const auto call = of_call != analysis.operations.end() ? of_call->key() : finding.call;
    JobFinding& sum = findings[{std::string(finding.id), std::string(call)}];
    if (counted.insert(&sum).second) ++sum.processes;
    sum.time_ns += finding.time_ns;
    const uint64_t worth_ns = finding.gain_ns.value_or(analysis.budget ? 0 : finding.time_ns);
    sum.worth_ns += worth_ns;
    if (finding.gain_ns) sum.gain_ns = sum.gain_ns.value_or(0) + *finding.gain_ns;
    if (finding.time_ns < sum.longest_ns || std::exchange(sum.is_failure, finding.is_failure))
      continue;
    sum.longest_ns = finding.time_ns;
    sum.longest_in = processes.size();
    sum.summary = finding.summary + (finding.gain.empty() ? "" : ' ' + finding.gain);
    sum.site = analysis.locator.at(finding.site.stack).text;
  }
  for (size_t kind = 0; kind < memory_kinds; ++kind) {
    const MemoryTotals& more = analysis.capture.header.memory[kind];
    MemoryTotals& sum = memory[kind];
    sum = {sum.allocations + more.allocations, sum.live + more.live, sum.peak + more.peak,
           sum.live_bytes + more.live_bytes, sum.peak_bytes + more.peak_bytes};
  }
  processes.push_back(facts_of(analysis));
}

void Job::add_works(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  std::map<Ref, JobTimes*> sums;
  for (const auto& [ref, work] : capture.works) {
    if (work.count == 0) continue;
    JobTimes& sum = works[std::string(work.name)];
    sum.kind = work.kind;
    sum.time.add_totals(work.count, work.total_ns, work.min_ns, work.max_ns);
    sum.bytes += work.bytes;
    sum.rest_ns += minus(work.total_ns, work.max_ns);
    sum.warm_max_ns = sum.time.max;
    if (with_work_samples_) sums[ref] = &sum;
  }
  if (sums.empty()) return;
  for (const GpuEvent& event : analysis.timeline->gpu) {
    if (auto* sum = find_in(sums, event.work))
      (*sum)->time.add_sample(event.end_ns - event.start_ns);
  }
}

bool Job::is_mixed() const {
  return std::any_of(processes.begin(), processes.end(),
                     [&](const JobProcess& p) { return p.job != processes.front().job; });
}

std::optional<Straggler> Job::straggler(const Style& style) const {
  if (is_mixed()) return std::nullopt;
  // Where collectives can be matched, no weaker sign counts.
  if (std::ranges::any_of(Lateness(*this).processes, [](auto& one) { return one.compared > 0; })) {
    const std::optional<RanksFinding> late = find_late_rank(*this, style);
    if (!late) return std::nullopt;
    return Straggler{
        late->process, late->time_ns,
        "the others waited " + format_duration(late->time_ns, style) + " for it in collectives"};
  }
  const bool has_ranks =
      std::any_of(processes.begin(), processes.end(), [](auto& p) { return p.rank.has_value(); });
  std::vector<const JobProcess*> peers;
  std::vector<uint64_t> runs_ns;
  for (const JobProcess& process : processes) {
    if (!has_ranks && process.program != processes.front().program) return std::nullopt;
    if (has_ranks && !process.rank) continue;
    peers.push_back(&process);
    runs_ns.push_back(process.run_ns);
  }
  if (peers.size() < 2) return std::nullopt;
  const uint64_t least_ns = std::max(min_finding_ns, median_of(runs_ns) / 20);

  std::optional<Straggler> found;
  for (const Sign& sign : signs) {
    std::vector<uint64_t> values;
    values.reserve(peers.size());
    for (const JobProcess* peer : peers) values.push_back(sign.measure(*peer));
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    const auto last = sign.least_is_last ? least : most;
    const JobProcess* peer = peers[static_cast<size_t>(last - values.begin())];
    const uint64_t own_ns = *last;
    values.erase(last);
    const uint64_t usual_ns = median_of(values);
    const auto [low_ns, high_ns] = std::minmax(own_ns, usual_ns);
    // A figure of 0 is one that was not recorded. A later sign must be twice as strong.
    if (low_ns == 0 || high_ns - low_ns < std::max(least_ns, low_ns / 10) ||
        (found && (high_ns - low_ns) / 2 < found->behind_ns)) {
      continue;
    }
    found = {static_cast<size_t>(peer - processes.data()), high_ns - low_ns,
             (peer->gpus.size() > 1 ? sign.with_several_gpus : sign.wording) +
                 format_duration(own_ns, style) + ", against the others' median of " +
                 format_duration(usual_ns, style)};
    if (sign.least_is_last) break;
  }
  return found;
}

size_t Job::most_telling() const {
  const auto place = [&](auto before) {
    return static_cast<size_t>(std::min_element(processes.begin(), processes.end(), before) -
                               processes.begin());
  };
  // A launcher fails because its worker did, and then kills the others.
  const size_t failed = place([](const JobProcess& a, const JobProcess& b) {
    const auto order = [](const JobProcess& p) {
      return std::tuple(!p.has_failure_finding, p.failure.empty(), !p.rank, !p.exit_status,
                        p.last_unix_ns);
    };
    return order(a) < order(b);
  });
  if (processes[failed].has_failure_finding) return failed;
  if (const auto hang = find_collective_hang(*this, {})) return hang->process;
  if (!processes[failed].failure.empty()) return failed;
  if (const auto late = straggler({})) return late->process;
  if (!findings.empty()) return ranked(findings, finding_worth).front()->second.longest_in;
  return place([](const JobProcess& a, const JobProcess& b) {
    return std::pair(a.rank.has_value(), a.in_cuda_ns) >
           std::pair(b.rank.has_value(), b.in_cuda_ns);
  });
}

std::vector<uint32_t> Job::missing_ranks() const {
  std::map<std::string_view, std::pair<std::set<uint32_t>, uint32_t>> jobs;
  for (const JobProcess& process : processes) {
    auto& [present, announced] = jobs[process.job];
    if (process.rank) present.insert(*process.rank);
    announced = std::max(announced, process.ranks);
  }
  std::set<uint32_t> missing;
  for (const auto& [name, job] : jobs) {
    for (const uint32_t rank : absent_ranks(job.first, job.second)) missing.insert(rank);
  }
  return {missing.begin(), missing.end()};
}

}  // namespace cutrace
