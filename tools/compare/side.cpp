#include "tools/compare/side.hpp"

#include "analysis/allocations.hpp"
#include "summary/sections.hpp"

namespace cutrace {
namespace {

std::string without_numbers(std::string_view name) {
  std::string text;
  bool in_number = false;
  for (const char c : name) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !in_number) text += is_digit ? 'N' : c;
    in_number = is_digit;
  }
  return text;
}

// Ranges that are named by their iteration, as in "step 17", are one range.
void add_ranges(const Analysis& analysis, std::map<std::string, JobTimes>& ranges) {
  constexpr size_t min_numbered = 5;
  const Capture& capture = analysis.capture;
  std::map<std::string, size_t> numbered;
  for (const auto& [key, range] : capture.sites.ranges) {
    if (range.count == 1) ++numbered[without_numbers(capture.text(key.first))];
  }
  std::map<std::pair<Ref, RangeStyle>, JobTimes*> sums;
  std::map<JobTimes*, uint64_t> slowest;
  for (const auto& [key, range] : capture.sites.ranges) {
    if (range.count == 0) continue;
    std::string name = without_numbers(capture.text(key.first));
    if (numbered[name] < min_numbered) name = capture.text(key.first);
    JobTimes& sum = ranges[key.second == RangeStyle::mark ? name + " (mark)" : name];
    sum.time.add_totals(range.count, range.total_ns, range.min_ns, range.max_ns);
    sum.rest_ns += range.total_ns;
    sum.warm_max_ns = sum.time.max;
    slowest[&sum] = std::max(slowest[&sum], range.max_ns);
    if (key.second != RangeStyle::mark) sums[key] = &sum;
  }
  for (const auto& [sum, max_ns] : slowest) sum->rest_ns = minus(sum->rest_ns, max_ns);
  for (const TimedRange& range : analysis.timeline->all<RangeEvent>()) {
    const auto sum = sums.find({range.name, range.style});
    if (sum != sums.end()) sum->second->time.add_sample(range.end_ns - range.start_ns);
  }
}

void add_allocations(const Analysis& analysis, std::map<std::string, MemoryTotals>& allocations) {
  for (const AllocationRow& row : allocation_rows(analysis)) {
    const auto& [frame, text, library, python, own] = *row.location;
    const std::string file = text.substr(0, text.find_last_of(":+"));
    MemoryTotals& sum =
        allocations[std::string(memory_kind_name(row.kind)) + ", " +
                    (file.empty() ? "(unknown)" : file) +
                    (frame.function.empty() ? "" : " in " + base_name(frame.function))];
    sum.allocations += row.allocations;
    sum.live += row.live;
    sum.live_bytes += row.live_bytes;
  }
}

uint64_t busy_time(const JobProcess& process, std::optional<int32_t> ordinal) {
  if (!ordinal) return process.gpu_busy_ns.value_or(0);
  const auto gpu = std::ranges::find(process.gpus, ordinal, &BusyGpu::ordinal);
  return gpu != process.gpus.end() ? gpu->busy_ns : 0;
}

}  // namespace

void Figures::add(const Analysis& analysis) {
  Job::add(analysis);
  add_ranges(analysis, ranges);
  add_allocations(analysis, allocations);
  spending.add(analysis);
  startup_ns += analysis.split.startup_ns + analysis.split.tracer_startup_ns;
}

double Figures::each(uint64_t sum) const {
  return static_cast<double>(sum) / static_cast<double>(processes.size());
}

double Figures::gpu_busy_ns(std::optional<int32_t> ordinal) const {
  uint64_t sum = 0;
  for (const JobProcess& process : processes) sum += busy_time(process, ordinal);
  return each(sum);
}

double Figures::gpu_idle_ns(std::optional<int32_t> ordinal) const {
  uint64_t sum = 0;
  for (const JobProcess& process : processes) {
    sum += minus(process.run_ns, busy_time(process, ordinal));
  }
  return each(sum);
}

uint64_t length_of(const Figures& run) {
  uint64_t longest_ns = 0;
  for (const JobProcess& process : run.processes) longest_ns = std::max(longest_ns, process.run_ns);
  return longest_ns;
}

void Side::add(const Analysis& analysis, const Member& member) {
  if (member.is_bystander) return;
  if (runs.empty() || !member.has_ranked_peers || runs.back().processes.back().job != member.job) {
    runs.emplace_back();
  }
  runs.back().add(analysis);
  all.add(analysis);
}

double Side::length_ns() const {
  uint64_t sum = 0;
  for (const Figures& run : runs) sum += length_of(run);
  return static_cast<double>(sum) / static_cast<double>(runs.size());
}

bool Side::has_gpu_times() const {
  return std::all_of(all.processes.begin(), all.processes.end(),
                     [](const JobProcess& process) { return process.mode == Mode::full; });
}

}  // namespace cutrace
