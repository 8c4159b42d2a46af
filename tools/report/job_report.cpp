// Several processes side by side and added up, as text and as JSON.
#include "tables/sections.hpp"
#include "tools/common/ranks.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {
namespace {

constexpr size_t max_merged_rows = 12;
constexpr size_t max_process_rows = 16;

Lines cut_table(Rows rows, size_t most, const Style& style, size_t names = 0) {
  const size_t more = minus(rows.size() - 1, most);
  rows.resize(rows.size() - more);
  Lines lines = table(std::move(rows), style, names);
  if (more > 0) lines.push_back("... and " + format_count(more) + " more: --table processes");
  return lines;
}

// Those that failed in the same way share a line.
Lines failure_lines(const Job& job, const Style& style) {
  std::map<std::string_view, std::vector<const JobProcess*>> by_failure;
  for (const JobProcess& process : job.processes) {
    if (!process.failure.empty()) by_failure[process.failure].push_back(&process);
  }
  Lines lines;
  for (const auto& [failure, processes] : by_failure) {
    const size_t more = processes.size() - 1;
    append(lines, wrap(processes.front()->label() + ' ' + std::string(failure) +
                           (more > 0 ? ", as did " + format_count(more) + " more" : ""),
                       style, 2));
  }
  return lines;
}

Lines job_heading(const Job& job, const Style& style) {
  std::set<std::string_view> hosts;
  for (const JobProcess& process : job.processes) hosts.insert(process.host);
  const std::string& name = job.processes.front().job;
  Lines lines = wrap("cutrace: " + (name.empty() ? "" : "job " + printable(name) + ", ") +
                         counted(job.processes.size(), "process", "processes") + " on " +
                         counted(hosts.size(), "host", "hosts"),
                     style);
  if (const auto missing = job.missing_ranks(); !missing.empty()) {
    append(lines, wrap("no capture for " + ranks_text(missing), style, 2));
  }
  append(lines, failure_lines(job, style));
  if (job.processes.size() < 2) return lines;
  lines.emplace_back();
  const auto straggler = job.straggler(style);
  append(lines, wrap(straggler ? "straggler: " + job.processes[straggler->process].label() + ": " +
                                     straggler->reason + '.'
                               : "No straggler.",
                     style));
  return lines;
}

// The most telling process is among the first `most` rows.
Rows process_rows(const Job& job, const Style& style, size_t most) {
  Rows rows{{"rank", "host", "pid", "run", "in CUDA", "waiting", "GPU busy", "top finding"}};
  for (const JobProcess& process : job.processes) {
    const auto time = [&](uint64_t ns) { return format_duration(ns, style); };
    rows.push_back({process.rank ? std::to_string(*process.rank) : "-", process.host,
                    std::to_string(process.pid), time(process.run_ns), time(process.in_cuda_ns),
                    time(process.waiting_ns),
                    process.gpu_busy_ns ? time(*process.gpu_busy_ns) : "-", process.top_finding});
  }
  if (const size_t row = job.most_telling() + 1; row > most) std::swap(rows[most], rows[row]);
  return rows;
}

Lines merged_findings(const Job& job, const Style& style, size_t most) {
  Lines lines;
  for (const auto* entry : ranked(job.findings, finding_time)) {
    if (most-- == 0) break;
    const JobFinding& finding = entry->second;
    append(lines, wrap(entry->first.first + " in " + format_count(finding.processes) + " of " +
                           format_count(job.processes.size()) + ", longest in " +
                           job.processes[finding.longest_in].label() +
                           (finding.site.empty() ? "" : " at " + printable(finding.site)) + ": " +
                           finding.summary,
                       style));
  }
  return lines;
}

}  // namespace

std::string job_text(const Job& job, const Style& style, bool whole) {
  const size_t most = whole ? SIZE_MAX : max_merged_rows;
  const auto time = [&](auto ns) { return format_duration(ns, style); };
  Lines lines = job_heading(job, style);
  const auto add = [&](const Lines& part) {
    if (!part.empty()) lines.emplace_back();
    append(lines, part);
  };
  add(merged_findings(job, style, most));
  const size_t most_processes = whole ? SIZE_MAX : max_process_rows;
  add(cut_table(process_rows(job, style, most_processes), most_processes, style, 1));

  Rows calls{{"call, merged", "count", "total", "p50", "p99", "max"}};
  for (const auto* entry : ranked(job.calls, total_time)) {
    const Distribution& call = entry->second.time;
    calls.push_back({entry->first, format_count(call.count), time(call.total),
                     time(call.quantile(0.5)), time(call.quantile(0.99)), time(call.max)});
  }
  add(cut_table(std::move(calls), most, style));

  Rows works{{"GPU work, merged", "count", "total", "min", "mean", "max"}};
  for (const auto* entry : ranked(job.works, total_time)) {
    const Distribution& work = entry->second.time;
    works.push_back({entry->first, format_count(work.count), time(work.total), time(work.min),
                     time(std::round(work.mean())), time(work.max)});
  }
  if (works.size() > 1) add(cut_table(std::move(works), most, style));
  add(memory_table(job.memory, "memory, summed", style));
  return in_alphabet(joined(lines), style);
}

Json job_json(const Job& job, size_t first_index) {
  const auto identity = [&](size_t index) {
    const JobProcess& process = job.processes[index];
    return Json{{"index", first_index + index},
                {"pid", process.pid},
                {"host", process.host},
                {"job", or_null(std::string_view(process.job))},
                {"rank", or_null(process.rank)}};
  };
  const auto totals = [](const auto* entry) {
    const Distribution& time = entry->second.time;
    return Json{{"name", entry->first},
                {"count", time.count},
                {"total_ns", time.total},
                {"min_ns", time.min},
                {"max_ns", time.max}};
  };
  Json straggler;
  if (const auto found = job.straggler({})) {
    straggler = identity(found->process);
    add_members(straggler, {{"behind_ns", found->behind_ns}, {"reason", found->reason}});
  }
  Json overview = Json::array();
  for (const JobProcess& process : job.processes) {
    Json row = identity(overview.size());
    add_members(row, {{"program", process.program},
                      {"state", state_name(process.state)},
                      {"exit_status", or_null(process.exit_status)},
                      {"run_ns", process.run_ns},
                      {"in_cuda_ns", process.in_cuda_ns},
                      {"waiting_ns", process.waiting_ns},
                      {"gpu_busy_ns", or_null(process.gpu_busy_ns)},
                      {"top_finding", or_null(std::string_view(process.top_finding))}});
    overview.push_back(std::move(row));
  }
  const std::string name = job.is_mixed() ? "" : job.processes.front().job;
  return {{"job", or_null(std::string_view(name))},
          {"straggler", straggler},
          {"missing_ranks", job.missing_ranks()},
          {"overview", overview},
          {"findings", array_of(ranked(job.findings, finding_time),
                                [&](const auto* entry) {
                                  return Json{{"id", entry->first.first},
                                              {"call", entry->first.second},
                                              {"count", entry->second.processes},
                                              {"time_ns", entry->second.time_ns},
                                              {"longest_in", identity(entry->second.longest_in)}};
                                })},
          {"calls", array_of(ranked(job.calls, total_time),
                             [&](const auto* entry) {
                               const Distribution& time = entry->second.time;
                               Json call = totals(entry);
                               add_members(call, {{"errors", entry->second.errors},
                                                  {"p50_ns", time.quantile(0.5)},
                                                  {"p90_ns", time.quantile(0.9)},
                                                  {"p99_ns", time.quantile(0.99)}});
                               return call;
                             })},
          {"gpu_work", array_of(ranked(job.works, total_time),
                                [&](const auto* entry) {
                                  Json work = totals(entry);
                                  work["kind"] = work_kind_name(entry->second.kind);
                                  return work;
                                })},
          {"memory", memory_json(job.memory)}};
}

}  // namespace cutrace
