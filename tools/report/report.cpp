#include <algorithm>
#include <utility>

#include "summary/summary.hpp"
#include "tools/common/terminal.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

bool write_json(Inputs& inputs, const ReportOptions&, Output& output) {
  Job all;
  Json jobs = Json::array();
  std::string before = "{\"schema\": " + std::to_string(json_schema) + ", \"processes\": [\n";
  for (const Inputs::Members members : inputs.jobs()) {
    Job job;
    const size_t first_index = all.processes.size();
    inputs.each_analysis(members, {}, [&](const Analysis& analysis) {
      all.add(analysis);
      job.add(analysis);
      output << std::exchange(before, ",\n") << json_text(process_json(analysis), 1);
    });
    if (!job.processes.empty()) jobs.push_back(job_json(job, first_index));
  }
  if (all.processes.empty()) return false;
  output << "\n], \"jobs\": " << json_text(jobs, 1)
         << ", \"merged\": " << json_text(all.processes.size() > 1 ? job_json(all) : Json(), 1)
         << "}\n";
  return true;
}

// One table's rows, with the columns that it has in CSV.
bool write_records(Inputs& inputs, const ReportOptions& options, Output& output) {
  const TableKind& kind =
      **std::ranges::find(table_kinds, options.tables.front(), &TableKind::name);
  const char* before = "[\n";
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    const Capture& capture = analysis.capture;
    const Table table = kind.rows(analysis, {Format::csv});
    for (const std::vector<Json>& row : table.rows) {
      Json record{
          {"host", capture.host}, {"rank", or_null(capture.rank())}, {"pid", capture.header.pid}};
      for (size_t i = 0; i < row.size(); ++i) {
        const Column& column = table.columns[i];
        record[flat_key(column)] = row[i].is_boolean() ? row[i] : flat_cell(column, row[i]);
      }
      record["job"] = or_null(job_name(capture));
      output << std::exchange(before, ",\n") << json_text(record);
    }
  });
  output << (*before == '[' ? "[]\n" : "\n]\n");
  return read > 0;
}

// That of a job is about all of its processes together.
bool write_summaries(Inputs& inputs, const ReportOptions& options, Output& output) {
  const Style style = output_style(Output::is_stdout(options.output));
  size_t read = 0;
  for (const Inputs::Members members : inputs.jobs()) {
    Job job;
    const char* gap = read > 0 ? "\n" : "";
    read += inputs.each_brief_analysis(members, style, [&](const Analysis& analysis) {
      members.size() > 1 ? job.add(analysis) : void(output << gap << summary_text(analysis));
    });
    if (!job.processes.empty()) output << gap << job_text(job, style, false);
  }
  return read > 0;
}

ReportOptions with_format(ReportOptions options) {
  if (!options.format.empty()) return options;
  const std::string ending = ending_of(options.output);
  options.format = ending == ".html" || ending == ".htm"   ? "html"
                   : ending == ".json" || ending == ".csv" ? ending.substr(1)
                                                           : "text";
  if (options.format == "text" && !export_format_of(ending).empty()) {
    throw UsageError("a " + ending + " file is an export; use cutrace export, or give a --format");
  }
  if (options.format == "csv" && options.tables.empty()) {
    options.tables = {"calls"};
    say("a CSV file holds one table, here calls; --table chooses another");
  }
  return options;
}

void check_choices(const ReportOptions& options) {
  const bool is_csv = options.format == "csv";
  const bool takes_table = is_csv || (options.format == "json" && options.tables.size() == 1 &&
                                      options.tables.front() != "processes");
  if (options.format != "text" &&
      !(options.calls.empty() && (takes_table || options.tables.empty()))) {
    throw UsageError(
        "--table and --call choose parts of the text report; CSV and JSON take one --table");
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

int report(const ReportOptions& given) {
  const ReportOptions options = with_format(given);
  check_choices(options);
  Inputs inputs(options.input);
  if (inputs.size() == 0) return inputs.finish();
  Output output(options.output);
  const auto write = options.format == "json"
                         ? (options.tables.empty() ? write_json : write_records)
                     : options.format == "summary" ? write_summaries
                     : options.format == "csv"     ? write_csv
                     : options.format == "html"    ? write_html
                                                   : write_text;
  if (write(inputs, options, output)) output.commit();
  return inputs.finish();
}

}  // namespace cutrace
