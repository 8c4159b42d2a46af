#include "tools/compare/step_limit.hpp"

#include "tools/common/terminal.hpp"
#include "tools/compare/budget_changes.hpp"

namespace cutrace {
namespace {

std::string why_no_steps(const Side& side, const std::string& name) {
  if (!side.has_gpu_times()) return name + " was not traced in full mode, which steps need";
  for (const JobProcess& process : side.all.processes) {
    if (!process.failure.empty()) return process.file + ": the process " + process.failure;
    if (process.state == ProcessState::running) return process.file + ": it is still running";
  }
  if (!side.all.missing_ranks().empty()) return "a rank of " + name + " left no capture";
  if (side.all.spending.steps.size() == side.all.processes.size()) return {};
  return "no steps were found in " +
         (side.all.processes.size() > 1 ? "a process of " + name : name) +
         "; mark a step with an NVTX range";
}

}  // namespace

StepLimit::StepLimit(const Side& before, const Side& after, double percent, std::string flaw)
    : percent_(percent), doubt_(std::move(flaw)) {
  if (doubt_.empty()) doubt_ = why_no_steps(before, "the earlier side");
  if (doubt_.empty()) doubt_ = why_no_steps(after, "the later side");
  if (doubt_.empty()) doubt_ = step_mismatch(before, after);
  if (!doubt_.empty()) return;
  before_ns_ = step_figure(before, &StepTimes::p50_ns);
  after_ns_ = step_figure(after, &StepTimes::p50_ns);
}

std::string StepLimit::line(const Style& style) const {
  const std::string start =
      " --fail-over " + format_fixed(percent_, percent_ == std::floor(percent_) ? 0 : 2) + ": ";
  if (!doubt_.empty()) return emphasised("unknown", style) + start + printable(doubt_);
  return (passes() ? "ok     " : emphasised("BROKEN ", style)) + start +
         "the median step went from " + format_duration(before_ns_, style) + " to " +
         format_duration(after_ns_, style) + (after_ns_ < before_ns_ ? " (-" : " (+") +
         format_share(std::abs(after_ns_ - before_ns_), before_ns_) + ')';
}

Json StepLimit::json() const {
  return {{"percent", percent_},
          {"verdict", !doubt_.empty() ? "unknown"
                      : passes()      ? "ok"
                                      : "broken"},
          {"before_ns", known_if(doubt_.empty(), before_ns_)},
          {"after_ns", known_if(doubt_.empty(), after_ns_)},
          {"reason", or_null(doubt_)}};
}

}  // namespace cutrace
