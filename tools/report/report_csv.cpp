// Nsight Systems' summary tables, added up over all processes, and each process's own tables.
#include "summary/sections.hpp"
#include "tools/common/csv.hpp"
#include "tools/common/job.hpp"
#include "tools/common/terminal.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/nsys_names.hpp"
#include "tools/report/formats.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

using Summary = std::map<std::string, Distribution>;  // by the cells that end its row

void add_calls(const Analysis& analysis, Summary& summary) {
  for (const auto& [id, call] : analysis.capture.calls) {
    if (call.figures.count > 0) summary[csv_text(call.name)].add(call.figures);
  }
}

// Totals come from the aggregates, and samples from the events.
template <typename Name>
void add_work_times(const Analysis& analysis, Summary& summary, Name name_of) {
  std::map<Ref, Distribution*> rows;
  for (const auto& [ref, work] : analysis.capture.works) {
    const std::string name = work.count > 0 ? name_of(work) : "";
    if (name.empty()) continue;
    rows[ref] = &summary[csv_text(name)];
    rows[ref]->add_totals(work.count, work.total_ns, work.min_ns, work.max_ns);
  }
  for (const GpuEvent& event : analysis.timeline->gpu) {
    if (auto* row = find_in(rows, event.work)) (*row)->add_sample(event.end_ns - event.start_ns);
  }
}

void add_kernels(const Analysis& analysis, Summary& summary) {
  add_work_times(analysis, summary, [](const Work& work) {
    return std::string(work.kind == WorkKind::kernel ? work.name : "");
  });
}

void add_transfer_times(const Analysis& analysis, Summary& summary) {
  add_work_times(analysis, summary, [](const Work& work) { return nsys_operation(work); });
  for (const PagingEvent& move : analysis.timeline->all<PagingEvent>()) {
    if (move.is_migration()) summary[nsys_operation(move)].add(move.end_ns - move.start_ns);
  }
}

void add_transfer_sizes(const Analysis& analysis, Summary& summary) {
  for (const GpuEvent& event : analysis.timeline->gpu) {
    const std::string name = nsys_operation(analysis.capture.work(event.work));
    if (!name.empty()) summary[name].add(event.bytes);
  }
  for (const PagingEvent& move : analysis.timeline->all<PagingEvent>()) {
    if (move.is_migration()) summary[nsys_operation(move)].add(move.amount);
  }
}

void add_ranges(const Analysis& analysis, Summary& summary) {
  std::map<std::pair<Ref, RangeStyle>, Distribution*> rows;
  for (const auto& [key, range] : analysis.capture.sites.ranges) {
    if (key.second == RangeStyle::mark || range.count == 0) continue;
    rows[key] = &summary[std::string(nsys_range_style(key.second)) + ',' +
                         csv_text(nsys_range_name(analysis.capture.text(key.first)))];
    rows[key]->add_totals(range.count, range.total_ns, range.min_ns, range.max_ns);
  }
  for (const TimedRange& range : analysis.timeline->all<RangeEvent>()) {
    const auto row = rows.find({range.name, range.style});
    if (row != rows.end()) row->second->add_sample(range.end_ns - range.start_ns);
  }
}

struct NsysTable {
  std::string_view name;
  void (*add)(const Analysis&, Summary&);
  std::string_view count, ending;  // headings
};

constexpr NsysTable nsys_tables[] = {
    {"cuda_api_sum", add_calls, "Num Calls", "Name"},
    {"cuda_gpu_kern_sum", add_kernels, "Instances", "Name"},
    {"cuda_gpu_mem_time_sum", add_transfer_times, "Count", "Operation"},
    {"cuda_gpu_mem_size_sum", add_transfer_sizes, "Count", "Operation"},
    {"nvtx_sum", add_ranges, "Instances", "Style,Range"},
};

void warn_of_several_jobs(const Inputs& inputs) {
  if (const size_t jobs = inputs.jobs().size(); jobs > 1) {
    warn("this table adds up " + format_count(jobs) + " jobs; --job chooses one");
  }
}

bool write_summary(Inputs& inputs, const NsysTable& kind, Output& output) {
  Summary summary;
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    kind.add(analysis, summary);
    if (kind.add == add_calls || analysis.event_share() == 1) return;
    warn(analysis.capture.path + ": medians, deviations, sizes and migrations cover the last " +
         format_share(analysis.event_share(), 1.0) + " of the run; raise CUTRACE_MAX_SIZE");
  });
  if (read == 0) return false;
  warn_of_several_jobs(inputs);

  const bool of_sizes = kind.add == add_transfer_sizes;
  const std::string unit = of_sizes ? " (MB)," : " (ns),";
  output << (of_sizes ? "Total" : "Time (%),Total Time") << unit << kind.count << ",";
  for (const char* figure : {"Avg", "Med", "Min", "Max", "StdDev"}) output << figure << unit;
  output << kind.ending << "\n";
  double whole = 0;
  for (const auto& [name, row] : summary) whole += static_cast<double>(row.total);
  const auto cell = [&](auto figure) {
    const auto value = static_cast<double>(figure);
    const int decimals = std::is_integral_v<decltype(figure)> ? 0 : 1;
    return (of_sizes ? format_fixed(value / 1e6, 3) : format_fixed(value, decimals)) + ',';
  };
  for (const auto* entry : ranked(summary, [](const Distribution& row) { return row.total; })) {
    const Distribution& row = entry->second;
    const bool sampled = row.samples() > 0;
    if (!of_sizes) output << cell(whole > 0 ? 100 * static_cast<double>(row.total) / whole : 0);
    output << cell(row.total) << std::to_string(row.count) << "," << cell(row.mean())
           << (sampled ? cell(row.median()) : ",") << cell(row.min) << cell(row.max)
           << (sampled ? cell(row.deviation()) : ",") << entry->first << "\n";
  }
  return true;
}

std::string csv_cell(const Json& value) {
  if (value.is_string()) return csv_text(value.get_ref<const std::string&>());
  return value.is_null() ? "" : value.dump();
}

// Each row stands between its process's host, rank and pid, and its job.
bool write_rows(Inputs& inputs, const TableKind& kind, Output& output) {
  bool has_heading = false;
  return inputs.each_analysis({}, [&](const Analysis& analysis) {
    const Capture& capture = analysis.capture;
    const Table table = kind.rows(analysis, {Format::csv});
    if (!std::exchange(has_heading, true)) {
      if (kind.reaches_beyond(capture))
        warn("this table cannot be narrowed, and is of the whole run");
      output << "host,rank,pid,";
      for (const Column& column : table.columns) output << flat_key(column) << ",";
      output << "job\n";
    }
    const std::string process = csv_text(capture.host) + ',' + csv_cell(or_null(capture.rank())) +
                                ',' + std::to_string(capture.header.pid) + ',';
    for (const std::vector<Json>& row : table.rows) {
      output << process;
      for (size_t i = 0; i < row.size(); ++i) {
        output << csv_cell(flat_cell(table.columns[i], row[i])) << ",";
      }
      output << csv_text(job_name(capture)) << "\n";
    }
  }) > 0;
}

}  // namespace

std::vector<std::string> csv_table_names() {
  std::vector<std::string> names;
  for (const NsysTable& kind : nsys_tables) names.emplace_back(kind.name);
  names.emplace_back(nvtx_projection_name);
  for (const TableKind* kind : table_kinds) names.emplace_back(kind->name);
  return names;
}

bool write_csv(Inputs& inputs, const ReportOptions& options, Output& output) {
  const std::string& wanted = options.tables.front();
  for (const NsysTable& kind : nsys_tables) {
    if (kind.name == wanted) return write_summary(inputs, kind, output);
  }
  if (wanted == nvtx_projection_name) {
    warn_of_several_jobs(inputs);
    return write_nvtx_projection(inputs, output);
  }
  const auto is_wanted = [&](const TableKind* kind) { return kind->name == wanted; };
  return write_rows(inputs, **std::ranges::find_if(table_kinds, is_wanted), output);
}

}  // namespace cutrace
