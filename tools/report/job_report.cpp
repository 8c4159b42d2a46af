// Several processes side by side and added up, as text and as JSON.
#include <numeric>

#include "summary/budget_words.hpp"
#include "summary/sections.hpp"
#include "tools/common/ranks.hpp"
#include "tools/report/job_findings.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr size_t max_merged_rows = 12;
constexpr size_t max_process_rows = 16;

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

// "12.0%", or "12.0% to 84.0%".
template <typename Value, typename Format>
std::string extent_text(const std::vector<Value>& values, Format format) {
  const auto [least, most] = std::ranges::minmax(values);
  return format(least) == format(most) ? format(least) : format(least) + " to " + format(most);
}

// Empty if no process has a budget.
std::string job_answer(const Job& job, const Style& style) {
  std::vector<double> idle;
  std::vector<uint64_t> steps_ns;
  std::map<std::pair<Spent, std::string_view>, std::vector<double>> causes;
  for (const JobProcess& process : job.processes) {
    if (!process.budget) continue;
    const BriefBudget& budget = *process.budget;
    idle.push_back(budget.idle_share);
    if (budget.step_p50_ns) steps_ns.push_back(*budget.step_p50_ns);
    if (budget.cause && budget.cause_share >= 0.01)
      causes[{*budget.cause, budget.site}].push_back(budget.cause_share);
  }
  if (idle.empty()) return {};
  const auto percent = [](double share) { return format_share(share, 1.0); };
  const auto time = [&](uint64_t ns) { return format_duration(ns, style); };
  std::string text = steps_ns.empty() ? "" : "A step takes " + extent_text(steps_ns, time) + ". ";
  text += "The GPUs are " + extent_text(idle, percent) + " idle.";
  if (causes.empty()) return text;
  const auto sum = [](const std::vector<double>& shares) {
    return std::accumulate(shares.begin(), shares.end(), 0.0);
  };
  const auto& [what, shares] = *ranked(causes, sum).front();
  return text + " Largest cause: " + std::string(plain_name(what.first)) +
         (what.second.empty() ? "" : " (" + cut_to(what.second, 80) + ')') + ", " +
         extent_text(shares, percent) + " in " + format_count(shares.size()) + " of " +
         counted(idle.size(), "process", "processes") + '.';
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
  if (job.processes.front().is_narrowed) {
    append(lines, wrap("only the part that --from, --to and --range choose", style, 2));
  }
  append(lines, failure_lines(job, style));
  if (job.processes.size() < 2) return lines;
  const Lines leading = leading_finding_lines(job, style);
  append_paragraph(lines, leading);
  lines.emplace_back();
  const auto straggler = job.straggler(style);
  if (leading.empty()) {
    append(lines, wrap(straggler ? "straggler: " + job.processes[straggler->process].label() +
                                       ": " + straggler->reason + '.'
                                 : "No straggler.",
                       style));
  }
  if (const std::string answer = job_answer(job, style); !answer.empty()) {
    append(lines, wrap(answer, style));
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

void add_budget_columns(TableOf<const std::vector<JobProcess>&>& table) {
  const auto add = [&](Column column, auto cell) {
    table.add(std::move(column), [&](const JobProcess& process) -> Json {
      return process.budget ? Json(cell(*process.budget)) : Json();
    });
  };
  using Brief = const BriefBudget&;
  add({Type::count, "steps", "steps", when_known},
      [](Brief brief) { return or_null(brief.steps); });
  add({Type::time, "step_p50_ns", "step", when_known},
      [](Brief brief) { return or_null(brief.step_p50_ns); });
  add({Type::share, "idle_share", "GPU idle"}, [](Brief brief) { return brief.idle_share; });
  add({Type::text, "idle_cause"},
      [](Brief brief) { return brief.cause ? Json(name_of(*brief.cause)) : Json(); });
  add({Type::site, "idle_site"}, [](Brief brief) { return or_null(brief.site); });
  add({Type::prose, "", "largest cause", left_aligned}, [](Brief brief) {
    return std::string(brief.cause ? plain_name(*brief.cause) : "") +
           (brief.site.empty() ? "" : ", " + brief.site);
  });
}

// A table that is cut short keeps the process that tells most.
void keep_telling_row(Table& table, const Job& job, const View& view) {
  table.brief_rows = max_process_rows;
  if (const size_t row = job.most_telling(); !view.whole && row >= max_process_rows) {
    std::swap(table.rows[max_process_rows - 1], table.rows[row]);
  }
}

// Text has no room for these in the overview.
Table budgets_of(const Job& job, const View& view) {
  if (std::ranges::none_of(job.processes, [](auto& one) { return one.budget.has_value(); }))
    return {};
  TableOf table(job.processes, view);
  table.add({Type::id, "rank", "rank"}, &JobProcess::rank);
  table.add({Type::id, "pid", "pid"}, &JobProcess::pid);
  add_budget_columns(table);
  table.shorten = cut_to;
  keep_telling_row(table, job, view);
  return table;
}

Table overview_of(const Job& job, size_t first_index, const View& view) {
  using Process = JobProcess;
  TableOf table(job.processes, view);
  table.add({Type::id, "index"}, [&](const Process& process) {
    return first_index + static_cast<size_t>(&process - job.processes.data());
  });
  table.add({Type::id, "rank", "rank"}, &Process::rank);
  table.add({Type::text, "host", "host", left_aligned}, &Process::host);
  table.add({Type::id, "pid", "pid"}, &Process::pid);
  table.add({Type::text, "job"}, [](const Process& process) { return or_null(process.job); });
  table.add({Type::text, "program"}, &Process::program);
  table.add({Type::text, "state"},
            [](const Process& process) { return state_name(process.state); });
  table.add({Type::id, "exit_status"}, &Process::exit_status);
  table.add({Type::time, "run_ns", "run"}, &Process::run_ns);
  table.add({Type::time, "in_cuda_ns", "in CUDA"}, &Process::in_cuda_ns);
  table.add({Type::time, "waiting_ns", "waiting"}, &Process::waiting_ns);
  table.add({Type::time, "gpu_busy_ns"}, &Process::gpu_busy_ns);
  table.add({Type::time, "", "GPU busy"}, [](const Process& process) {
    const BusyGpu* gpu = process.busiest_gpu();
    return gpu != nullptr ? Json(gpu->busy_ns) : Json();
  });
  table.add({Type::text, "busiest_gpu", "busiest", when_known}, [&](const Process& process) {
    const BusyGpu* gpu = process.busiest_gpu();
    if (gpu == nullptr || !process.has_several_gpus) return Json();
    if (!view.is_for_people()) return or_null(gpu->ordinal);
    return Json(gpu->ordinal ? "GPU " + std::to_string(*gpu->ordinal) : "any GPU");
  });
  table.add({Type::nested, "devices"}, [](const Process& process) {
    return array_of(process.gpus, [](const BusyGpu& gpu) {
      return Json{{"ordinal", or_null(gpu.ordinal)}, {"busy_ns", gpu.busy_ns}};
    });
  });
  table.add({Type::text, "top_finding", "top finding"}, [&](const Process& process) {
    return known_if(view.is_for_people() || !process.top_finding.empty(), process.top_finding);
  });
  if (!view.is_for_people()) add_budget_columns(table);
  keep_telling_row(table, job, view);
  return table;
}

using NamedTimes = const std::pair<const std::string, JobTimes>*;

TableOf<std::vector<NamedTimes>> merged_times(const std::map<std::string, JobTimes>& times,
                                              Column name, const View& view) {
  TableOf table(ranked(times, total_time), view);
  table.add(std::move(name), [](NamedTimes row) { return row->first; });
  table.add({Type::count, "count", "count"}, [](NamedTimes row) { return row->second.time.count; });
  table.add({Type::time, "total_ns", "total"},
            [](NamedTimes row) { return row->second.time.total; });
  table.brief_rows = max_merged_rows;
  return table;
}

// Of the time that it is exposed, matching the ranks shows how much is waiting.
Table communication_of(const Job& job, const View& view) {
  const Lateness lateness(job);
  if (std::ranges::all_of(job.processes, [](auto& one) { return one.peer.seats.empty(); }))
    return {};
  const auto own = [&](const JobProcess& process) -> const Lateness::OfProcess& {
    return lateness.processes[static_cast<size_t>(&process - job.processes.data())];
  };
  const auto waiting = [&](const JobProcess& process) {
    const double exposed = process.peer.exposed;
    return std::min(own(process).waited, exposed > 0 ? exposed : 1);
  };
  TableOf table(job.processes, view);
  const auto add_share = [&](const char* key, const char* heading, auto share) {
    table.add({Type::share, key, heading}, [&](const JobProcess& process) {
      return known_if(process.peer.hidden + process.peer.exposed > 0, share(process));
    });
  };
  table.add({Type::id, "rank", "rank"}, &JobProcess::rank);
  table.add({Type::id, "pid", "pid"}, &JobProcess::pid);
  add_share("hidden_share", "collectives hidden",
            [](auto& process) { return process.peer.hidden; });
  add_share("exposed_share", "exposed",
            [&](auto& process) { return process.peer.exposed - waiting(process); });
  table.add({Type::share, "waiting_share", "waiting for a peer"}, [&](const JobProcess& process) {
    return known_if(own(process).compared > 0, waiting(process));
  });
  table.add({Type::count, "compared", "compared"},
            [&](auto& process) { return own(process).compared; });
  table.add({Type::count, "times_last", "came last"},
            [&](auto& process) { return own(process).was_last; });
  keep_telling_row(table, job, view);
  return table;
}

}  // namespace

Table merged_calls(const Job& job, const View& view) {
  const auto quantile = [](double fraction) {
    return [fraction](NamedTimes row) { return row->second.time.quantile(fraction); };
  };
  auto table = merged_times(job.calls, {Type::text, "name", "call, merged"}, view);
  table.add({Type::count, "errors"}, [](NamedTimes row) { return row->second.errors; });
  table.add({Type::time, "min_ns"}, [](NamedTimes row) { return row->second.time.min; });
  table.add({Type::time, "p50_ns", "p50"}, quantile(0.5));
  table.add({Type::time, "p90_ns"}, quantile(0.9));
  table.add({Type::time, "p99_ns", "p99"}, quantile(0.99));
  table.add({Type::time, "max_ns", "max"}, [](NamedTimes row) { return row->second.time.max; });
  return table;
}

Table merged_work(const Job& job, const View& view) {
  auto table = merged_times(job.works, {Type::work, "name", "GPU work, merged"}, view);
  table.add({Type::text, "kind"}, [](NamedTimes row) { return work_kind_name(row->second.kind); });
  table.add({Type::time, "min_ns", "min"}, [](NamedTimes row) { return row->second.time.min; });
  table.add({Type::time, "", "mean"},
            [](NamedTimes row) { return std::round(row->second.time.mean()); });
  table.add({Type::time, "max_ns", "max"}, [](NamedTimes row) { return row->second.time.max; });
  return table;
}

std::string job_text(const Job& job, const Style& style, bool whole) {
  const View view{Format::text, style, whole};
  Lines lines = job_heading(job, style);
  append_paragraph(lines, other_finding_lines(job, style, whole ? SIZE_MAX : max_merged_rows));
  for (const Table& table :
       {overview_of(job, 0, view), budgets_of(job, view), communication_of(job, view),
        merged_calls(job, view), merged_work(job, view),
        memory_totals(job.memory,
                      job.processes.front().is_narrowed ? "memory, whole run" : "memory, summed",
                      view)}) {
    append_paragraph(lines, table_text(table, "processes", view));
  }
  return in_alphabet(joined(lines), style);
}

Json job_json(const Job& job, size_t first_index) {
  const View view{Format::json};
  Json straggler;
  if (const auto found = job.straggler({})) {
    straggler = identity_json(job, first_index, found->process);
    add_members(straggler, {{"behind_ns", found->behind_ns}, {"reason", found->reason}});
  }
  const std::string name = job.is_mixed() ? "" : job.processes.front().job;
  return {{"job", or_null(name)},
          {"straggler", straggler},
          {"missing_ranks", job.missing_ranks()},
          {"overview", table_json(overview_of(job, first_index, view))},
          {"findings", job_findings_json(job, first_index)},
          {"communication", table_json(communication_of(job, view))},
          {"calls", table_json(merged_calls(job, view))},
          {"gpu_work", table_json(merged_work(job, view))},
          {"memory", memory_json(job.memory)}};
}

}  // namespace cutrace
