#include "tools/common/job.hpp"

namespace cutrace {
namespace {

JobProcess facts_of(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  const TimeSplit& split = analysis.split;
  JobProcess process;
  process.file = capture.path;
  process.program = capture.program;
  process.host = capture.host;
  if (!capture.devices.empty()) process.device = capture.devices.front().name;
  for (const Finding& finding : analysis.findings) {
    if (!finding.is_startup && process.top_finding.empty()) process.top_finding = finding.id;
  }
  process.pid = capture.header.pid;
  process.ranks = static_cast<uint32_t>(minus(capture.header.job.ranks, 1));
  process.rank = capture.rank();
  process.mode = capture.header.mode;
  process.state = capture.state;
  process.run_ns = split.steady_ns();
  process.in_cuda_ns = minus(split.total_ns, split.startup_ns + split.tracer_ns);
  process.waiting_ns = split.waiting_ns;
  process.gpu_busy_ns = split.gpu_busy_ns;
  for (const Work* work : works_of(capture, {WorkKind::kernel})) {
    if (is_collective(work->name)) process.collective_ns += work->total_ns;
  }
  return process;
}

// One way in which a process can hold up the rest.
struct Sign {
  uint64_t (*measure)(const JobProcess&);
  bool least_is_last;
  const char* wording;
};

// The others wait for the straggler inside their collectives, so it alone spends little time there.
constexpr Sign signs[] = {
    {[](const JobProcess& p) { return p.collective_ns; }, true,
     "the others waited for it in collectives, where it spent "},
    {[](const JobProcess& p) { return minus(p.gpu_busy_ns.value_or(0), p.collective_ns); }, false,
     "its GPU worked for "},
    {[](const JobProcess& p) { return minus(p.in_cuda_ns, p.collective_ns); }, false,
     "its CUDA calls took "},
    {[](const JobProcess& p) { return p.run_ns; }, false, "after start-up it ran for "},
};

uint64_t median_of(std::vector<uint64_t> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

std::string JobProcess::label() const {
  const std::string place = "pid " + std::to_string(pid) + " on " + cut_to(host, 64);
  return rank ? "rank " + std::to_string(*rank) + " (" + place + ')' : place;
}

void Job::add(const Analysis& analysis) {
  for (const Operation& operation : analysis.operations) {
    const CallFigures& figures = operation.figures;
    JobTimes& call = calls[std::string(operation.key())];
    call.time.add(figures);
    call.errors += figures.errors;
    call.wait_ns += figures.wait_ns;
    call.startup_ns += figures.startup_ns;
    call.counts.add(figures.count);
    call.medians.add(figures.quantile(0.5));
    call.totals.add(minus(figures.total_ns, figures.startup_ns));
  }
  add_works(analysis);
  for (const Finding& finding : analysis.findings) {
    if (finding.is_startup) continue;
    const auto of_call = std::find_if(analysis.operations.begin(), analysis.operations.end(),
                                      [&](auto& call) { return call.is_called(finding.call); });
    const auto call = of_call != analysis.operations.end() ? of_call->key() : finding.call;
    JobFinding& sum = findings[{std::string(finding.id), std::string(call)}];
    ++sum.processes;
    sum.time_ns += finding.time_ns;
    if (finding.time_ns < sum.longest_ns) continue;
    sum.longest_ns = finding.time_ns;
    sum.longest_in = processes.size();
    sum.summary = finding.summary;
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
  struct Own {
    JobTimes* sum = nullptr;
    Distribution time;
  };
  std::map<Ref, Own> own;
  for (const auto& [ref, work] : capture.works) {
    if (work.count == 0) continue;
    JobTimes& sum = works[std::string(work.name)];
    sum.kind = work.kind;
    sum.time.add_totals(work.count, work.total_ns, work.min_ns, work.max_ns);
    sum.bytes += work.bytes;
    sum.counts.add(work.count);
    sum.totals.add(work.total_ns);
    if (with_work_samples_) own[ref].sum = &sum;
  }
  if (own.empty()) return;
  for (const GpuEvent& event : analysis.timeline->gpu) {
    const auto found = own.find(event.work);
    if (found == own.end()) continue;
    found->second.sum->time.add_sample(event.end_ns - event.start_ns);
    found->second.time.add(event.end_ns - event.start_ns);
  }
  for (const auto& [ref, work] : own) {
    if (work.time.count > 0) work.sum->medians.add(work.time.quantile(0.5));
  }
}

std::optional<Straggler> Job::straggler(const Style& style) const {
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
             sign.wording + format_duration(own_ns, style) + ", against their median of " +
                 format_duration(usual_ns, style)};
    if (sign.least_is_last) break;
  }
  return found;
}

std::vector<uint32_t> Job::missing_ranks() const {
  constexpr uint32_t max_ranks = 1 << 20;
  std::set<uint32_t> present;
  uint32_t announced = 0;
  for (const JobProcess& process : processes) {
    if (process.rank) present.insert(*process.rank);
    announced = std::min(std::max(announced, process.ranks), max_ranks);
  }
  std::vector<uint32_t> missing;
  for (uint32_t rank = 0; rank < announced; ++rank) {
    if (!present.contains(rank)) missing.push_back(rank);
  }
  return missing;
}

}  // namespace cutrace
