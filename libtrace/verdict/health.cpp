#include "verdict/health.hpp"

#include "verdict/analysis.hpp"

namespace cutrace {

Health health_of(const Analysis& analysis) {
  if (analysis.faults > 0) return {"faulty"};
  if (!analysis.budget || analysis.capture.has_flag(flag_counters)) return {};
  const DeviceBudget& gpu =
      *std::ranges::max_element(analysis.budget->devices, {}, &DeviceBudget::busy_ns);
  const uint64_t whole_ns = gpu.busy_ns + gpu.idle_ns;
  const std::string name =
      analysis.has_several_gpus() ? "GPU " + std::to_string(gpu.ordinal) : "the GPU";
  if (whole_ns < min_finding_ns || analysis.capture.state == ProcessState::cut_short) return {};
  uint64_t in_collectives_ns = 0;
  for (const BudgetRow& row : analysis.budget->rows) {
    if (row.key.device == gpu.ordinal && is_collective(analysis.capture.work(row.key.work).name)) {
      in_collectives_ns += row.time_ns;
    }
  }
  if (in_collectives_ns > whole_ns / 4) {
    return {"peers", "The limit is the network or another rank: " + name +
                         " is in collectives for " + format_share(in_collectives_ns, whole_ns) +
                         " of the time. To see which, report on all ranks' captures together."};
  }
  if (gpu.is_the_limit()) {
    return {"gpu", "Healthy: " + name + " is the limit, and is busy for " +
                       format_share(gpu.busy_ns, whole_ns) + " of the time."};
  }
  // So much blocked time would have been a finding, had it not been a wait for requests.
  if (const uint64_t blocked_ns = gpu.time_of(Spent::host_blocked);
      blocked_ns > whole_ns / 4 && gpu.idle_ns - blocked_ns < whole_ns / 5) {
    const std::string& line =
        std::ranges::find(gpu.idle, Spent::host_blocked, &BudgetLine::spent)->site->text;
    return {"input", "Healthy, if it is a server: the limit is its input, which it waits for " +
                         format_share(blocked_ns, whole_ns) + " of the time" +
                         (line.empty() ? "." : ", at " + cut_site(line, 48) + '.')};
  }
  return {"unknown", "No single fix is known that would win much of the idle time."};
}

}  // namespace cutrace
