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
