#include <algorithm>
#include <utility>

#include "tools/common/terminal.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"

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
  if (options.format != "text" && !(options.calls.empty() && (is_csv || options.tables.empty()))) {
    throw UsageError("--table and --call choose parts of the text report; CSV takes one --table");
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
  const auto write = options.format == "json"   ? write_json
                     : options.format == "csv"  ? write_csv
                     : options.format == "html" ? write_html
                                                : write_text;
  if (write(inputs, options, output)) output.commit();
  return inputs.finish();
}

}  // namespace cutrace
