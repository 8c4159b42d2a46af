// Several processes side by side and added up, as text and as JSON.
#include "analysis/sections.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {
namespace {

constexpr size_t max_merged_rows = 12;
constexpr size_t max_process_rows = 32;

Lines cut_table(Rows rows, size_t most, const Style& style, size_t names = 0) {
  const size_t more = minus(rows.size() - 1, most);
  rows.resize(rows.size() - more);
  Lines lines = table(std::move(rows), style, names);
  if (more > 0) lines.push_back("... and " + format_count(more) + " more: --table processes");
  return lines;
}

Lines job_heading(const Job& job, const Style& style) {
  std::set<std::string_view> hosts;
  size_t cut_short = 0;
  for (const JobProcess& process : job.processes) {
    hosts.insert(process.host);
    cut_short += process.state == ProcessState::cut_short ? 1 : 0;
  }
  Lines lines{"cutrace: " + counted(job.processes.size(), "process", "processes") + " on " +
              counted(hosts.size(), "host", "hosts") +
              (cut_short > 0 ? ", " + format_count(cut_short) + " cut short" : "")};
  if (const auto missing = job.missing_ranks(); !missing.empty()) {
    std::string text = missing.size() == 1 ? "no capture for rank" : "no capture for ranks";
    for (size_t i = 0; i < std::min<size_t>(missing.size(), 16); ++i) {
      text += (i > 0 ? ", " : " ") + std::to_string(missing[i]);
    }
    append(lines, wrap(text + (missing.size() > 16 ? ", ..." : ""), style, 2));
  }
  if (job.processes.size() < 2) return lines;
  lines.emplace_back();
  const auto straggler = job.straggler(style);
  append(lines, wrap(straggler ? "straggler: " + job.processes[straggler->process].label() + ": " +
                                     straggler->reason + '.'
                               : "No straggler.",
                     style));
  return lines;
}

Rows process_rows(const Job& job, const Style& style) {
  Rows rows{{"rank", "host", "pid", "run", "in CUDA", "waiting", "GPU busy", "top finding"}};
  for (const JobProcess& process : job.processes) {
    const auto time = [&](uint64_t ns) { return format_duration(ns, style); };
    rows.push_back({process.rank ? std::to_string(*process.rank) : "-", process.host,
                    std::to_string(process.pid), time(process.run_ns), time(process.in_cuda_ns),
                    time(process.waiting_ns),
                    process.gpu_busy_ns ? time(*process.gpu_busy_ns) : "-", process.top_finding});
  }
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
  add(cut_table(process_rows(job, style), whole ? SIZE_MAX : max_process_rows, style, 1));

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

Json job_json(const Job& job) {
  const auto identity = [&](size_t index) {
    const JobProcess& process = job.processes[index];
    return Json{{"index", index},
                {"pid", process.pid},
                {"host", process.host},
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
                      {"run_ns", process.run_ns},
                      {"in_cuda_ns", process.in_cuda_ns},
                      {"waiting_ns", process.waiting_ns},
                      {"gpu_busy_ns", or_null(process.gpu_busy_ns)},
                      {"top_finding", or_null(std::string_view(process.top_finding))}});
    overview.push_back(std::move(row));
  }
  return {{"straggler", straggler},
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
