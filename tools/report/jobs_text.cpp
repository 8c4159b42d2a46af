// Which jobs and processes the text report prints, and in what order.
#include <algorithm>
#include <ctime>

#include "tools/common/terminal.hpp"
#include "tools/ranks/between_ranks.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {
namespace {

constexpr size_t max_printed_processes = 4;  // in all; beyond that, one for each job
constexpr size_t max_printed_jobs = 3;       // beyond that, only the newest
constexpr size_t max_listed_jobs = 20;

std::string local_time(uint64_t unix_ns) {
  const auto seconds = static_cast<time_t>(unix_ns / 1'000'000'000);
  tm parts{};
  char text[32] = {};
  if (localtime_r(&seconds, &parts) != nullptr) strftime(text, sizeof text, "%F %T", &parts);
  return text;
}

// The first thing to know about how it went.
std::string outcome_of(const Job& job) {
  const JobProcess& telling = job.processes[job.most_telling()];
  if (telling.has_failure_finding) return telling.top_finding;
  if (find_collective_hang(job, {})) return std::string(collective_hang_id);
  if (!telling.failure.empty()) return "failed";
  if (telling.state == ProcessState::running) return "running";
  if (!job.missing_ranks().empty()) return "ranks missing";
  return job.straggler({}) ? "has a straggler" : telling.top_finding;
}

std::string job_list(const std::vector<Job>& jobs, const Style& style, bool whole) {
  Rows rows{{"job", "started", "processes", "run", "of note"}};
  const size_t listed = whole ? jobs.size() : std::min(jobs.size(), max_listed_jobs);
  for (const Job& job : std::span(jobs).last(listed)) {
    uint64_t start_ns = UINT64_MAX, run_ns = 0;
    for (const JobProcess& process : job.processes) {
      start_ns = std::min(start_ns, process.start_unix_ns);
      if (process.rank || !job.processes.back().rank) run_ns = std::max(run_ns, process.run_ns);
    }
    rows.push_back({job.processes.front().job, local_time(start_ns),
                    format_count(job.processes.size()), format_duration(run_ns, style),
                    outcome_of(job)});
  }
  Lines lines{"cutrace: " + format_count(jobs.size()) + " jobs", ""};
  append(lines, table(std::move(rows), style));
  if (listed < jobs.size()) {
    lines.push_back("... and " + format_count(jobs.size() - listed) + " older: --table processes");
  }
  return joined(lines);
}

class TextWriter {
 public:
  TextWriter(Inputs& inputs, const ReportOptions& options)
      : inputs_(inputs),
        options_(options),
        style_(output_style(Output::is_stdout(options.output))),
        tables_(options.tables),
        asks_for_jobs_(std::erase(tables_, "processes") > 0),
        asks_for_parts_(!tables_.empty() || !options.calls.empty()),
        is_brief_(!asks_for_jobs_ && !asks_for_parts_ && !options.all &&
                  inputs.size() > max_printed_processes),
        unseen_calls_(options.calls.begin(), options.calls.end()) {
    unseen_calls_.erase("all");
  }

  // Empty if nothing could be read.
  std::vector<std::string> parts() {
    const std::vector<Inputs::Members> all = inputs_.jobs();
    const bool only_newest = is_brief_ && all.size() > max_printed_jobs;
    for (const Inputs::Members& members : all)
      add_job(members, !only_newest || &members == &all.back());
    if (parts_.empty() && jobs_.empty()) return {};
    if (jobs_.size() > 1 && (asks_for_jobs_ || !asks_for_parts_)) {
      parts_.insert(parts_.begin(), job_list(jobs_, style_, !is_brief_));
    }
    if (printed_ < read_ && is_brief_) parts_.push_back(how_to_see_the_rest(all.size() > 1));
    for (const std::string& name : unseen_calls_) {
      inputs_.add_problem("no call named " + name + " was recorded; --table calls lists them");
    }
    return std::move(parts_);
  }

 private:
  void add_process(const Analysis& analysis, std::vector<std::string>& parts) {
    parts.push_back(report_text(analysis, tables_, options_.calls));
    ++printed_;
    std::erase_if(unseen_calls_, [&](const std::string& name) {
      return std::any_of(analysis.operations.begin(), analysis.operations.end(),
                         [&](const Operation& operation) { return operation.is_called(name); });
    });
  }

  void add_job(Inputs::Members members, bool is_printed) {
    Job job;
    std::vector<std::string> own;
    const auto add = [&](const Analysis& analysis) {
      // Counters have no latencies to add up, and so nothing to choose a process by.
      const bool stands_alone = analysis.capture.has_flag(flag_counters) && !asks_for_jobs_;
      if (!stands_alone) job.add(analysis);
      const bool is_wanted = is_brief_ ? stands_alone : asks_for_parts_ || !asks_for_jobs_;
      if (is_wanted && is_printed) add_process(analysis, own);
    };
    const bool only_sums_up = is_brief_ || (asks_for_jobs_ && !asks_for_parts_);
    read_ += only_sums_up ? inputs_.each_brief_analysis(members, style_, add)
                          : inputs_.each_analysis(members, style_, add);
    if (is_printed && is_brief_ && !job.processes.empty()) {
      const Member& telling = inputs_.member(job.processes[job.most_telling()].file);
      inputs_.each_analysis({&telling, 1}, style_,
                            [&](const Analysis& analysis) { add_process(analysis, own); });
    }
    const bool has_summary = asks_for_jobs_ || (!asks_for_parts_ && members.size() > 1) ||
                             (!asks_for_parts_ && inputs_.size() > 1 && members.back().ranks > 1);
    if (is_printed && has_summary && !job.processes.empty()) {
      parts_.push_back(job_text(job, style_, asks_for_jobs_));
    } else if (!own.empty() && !members.front().job.empty()) {
      parts_.push_back(joined(wrap("cutrace: job " + printable(members.front().job), style_)));
    }
    append(parts_, own);
    if (!job.processes.empty()) jobs_.push_back(std::move(job));
  }

  std::string how_to_see_the_rest(bool has_jobs) const {
    const Inputs::Members newest = inputs_.jobs().back();
    const Member& last = newest.back();
    std::string text = "This shows " + format_count(printed_) + " of " + format_count(read_) +
                       " processes. For the rest, add ";
    if (has_jobs) text += "--job ID, ";
    if (last.rank) text += "--rank N, ";
    return joined(wrap(text + "--table processes or --all, or name a capture.", style_));
  }

  Inputs& inputs_;
  const ReportOptions& options_;
  Style style_;
  std::vector<std::string> tables_;
  bool asks_for_jobs_, asks_for_parts_, is_brief_;
  std::set<std::string> unseen_calls_;
  std::vector<std::string> parts_;
  std::vector<Job> jobs_;
  size_t read_ = 0, printed_ = 0;
};

}  // namespace

bool write_text(Inputs& inputs, const ReportOptions& options, Output& output) {
  const std::vector<std::string> parts = TextWriter(inputs, options).parts();
  for (const std::string& part : parts) output << (&part == parts.data() ? "" : "\n") << part;
  return !parts.empty();
}

}  // namespace cutrace
