#include <algorithm>
#include <set>

#include "tools/common/terminal.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {
namespace {

bool write_text(Inputs& inputs, const ReportOptions& options, Output& output) {
  const Style style = output_style(Output::is_stdout(options.output));
  std::vector<std::string> tables = options.tables;
  const bool asks_for_job = std::erase(tables, "processes") > 0;
  const bool is_whole = tables.empty() && options.calls.empty();
  const bool has_job = asks_for_job || (is_whole && inputs.size() > 1);
  std::set<std::string> unseen_calls(options.calls.begin(), options.calls.end());
  unseen_calls.erase("all");

  Job job;
  std::vector<std::string> parts;
  const size_t read = inputs.each_analysis(style, [&](const Analysis& analysis) {
    if (has_job && (asks_for_job || !analysis.capture.has_flag(flag_counters))) job.add(analysis);
    if (!asks_for_job || !is_whole) parts.push_back(report_text(analysis, tables, options.calls));
    std::erase_if(unseen_calls, [&](const std::string& name) {
      return std::any_of(analysis.operations.begin(), analysis.operations.end(),
                         [&](const Operation& operation) { return operation.is_called(name); });
    });
  });
  if (read == 0) return false;
  for (const std::string& name : unseen_calls) {
    inputs.add_problem("no call named " + name + " was recorded; --table calls lists them");
  }
  if (!job.processes.empty()) parts.insert(parts.begin(), job_text(job, style, asks_for_job));
  for (const std::string& part : parts) output << (&part == parts.data() ? "" : "\n") << part;
  return true;
}

bool write_json(Inputs& inputs, const ReportOptions&, Output& output) {
  Job job;
  std::string before = "{\"schema\": " + std::to_string(json_schema) + ", \"processes\": [\n";
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    if (inputs.size() > 1) job.add(analysis);
    output << std::exchange(before, ",\n") << json_text(process_json(analysis), 1);
  });
  if (read == 0) return false;
  output << "\n], \"merged\": " << json_text(read > 1 ? job_json(job) : Json(), 1) << "}\n";
  return true;
}

void check_choices(const ReportOptions& options) {
  const bool is_csv = options.format == "csv";
  if (options.format != "text" && !(options.calls.empty() && (is_csv || options.tables.empty()))) {
    throw UsageError("--table and --call choose parts of the text report; CSV takes one --table");
  }
  if (options.format != "html" && !(options.input.from.empty() && options.input.to.empty())) {
    throw UsageError("--from and --to limit the timeline of --format html; totals cover the run");
  }
  const auto known = is_csv ? csv_table_names() : report_table_names();
  const bool all_known = std::all_of(options.tables.begin(), options.tables.end(), [&](auto& name) {
    return std::count(known.begin(), known.end(), name) > 0;
  });
  if (!all_known || (is_csv && options.tables.size() != 1)) {
    std::string names;
    for (const std::string& name : known) names += (names.empty() ? "" : ", ") + name;
    throw UsageError(is_csv ? "--format csv needs one --table of: " + names
                            : "that table needs --format csv; the text has: " + names);
  }
}

}  // namespace

int report(const ReportOptions& options) {
  check_choices(options);
  Inputs inputs(options.input);
  if (inputs.size() == 0) return inputs.finish();
  Output output(options.output);
  const auto write = options.format == "json"   ? write_json
                     : options.format == "csv"  ? write_csv
                     : options.format == "html" ? write_html
                                                : write_text;
  if (write(inputs, options, output)) output.commit();
  return inputs.finish();
}

}  // namespace cutrace
