// Nsight Systems' nvtx_gpu_proj_sum, added up over all processes.
#include "analysis/range_times.hpp"
#include "tools/common/csv.hpp"
#include "tools/common/terminal.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/nsys_names.hpp"

namespace cutrace {
namespace {

struct Projections {
  Distribution times;
  uint64_t range_ns = 0, runs = 0, levels = 0, children = 0;
};

using ProjectionRows = std::map<std::string, Projections>;  // by the cells that begin its row

void add_projections(const Analysis& analysis, ProjectionRows& rows) {
  const Capture& capture = analysis.capture;
  if (!capture.has_gpu_records()) {
    warn(capture.path + ": it has no GPU work to project ranges onto; trace in full mode");
  } else if (analysis.event_share() < 1) {
    warn(capture.path + ": this table covers " + analysis.events_held() +
         "; raise CUTRACE_MAX_SIZE");
  }
  std::map<RangeKey, Projections*> known;
  for (const ProjectedRange& projected : projected_ranges(analysis)) {
    const TimedRange& range = *projected.range;
    Projections*& row = known[{range.name, range.style}];
    if (row == nullptr) {
      row = &rows[csv_text(nsys_range_name(capture.text(range.name))) + ',' +
                  nsys_range_style(range.style)];
    }
    row->times.add(projected.end_ns - projected.start_ns);
    row->range_ns += range.end_ns - range.start_ns;
    row->runs += projected.runs;
    row->levels += projected.level;
    row->children += projected.children;
  }
}

}  // namespace

bool write_nvtx_projection(Inputs& inputs, Output& output) {
  ProjectionRows rows;
  const size_t read =
      inputs.each_analysis({}, [&](const Analysis& analysis) { add_projections(analysis, rows); });
  if (read == 0) return false;
  output << "Range,Style,Total Proj Time (ns),Total Range Time (ns),Range Instances,Proj Avg (ns),"
            "Proj Med (ns),Proj Min (ns),Proj Max (ns),Proj StdDev (ns),Total GPU Ops,Avg GPU Ops,"
            "Avg Range Lvl,Avg Num Child\n";
  for (const auto* entry : ranked(rows, [](const Projections& row) { return row.times.total; })) {
    const Projections& row = entry->second;
    const Distribution& times = row.times;
    const auto mean = [&](uint64_t sum) {
      return format_fixed(static_cast<double>(sum) / static_cast<double>(times.count), 1);
    };
    output << entry->first;
    for (const std::string& cell :
         {std::to_string(times.total), std::to_string(row.range_ns), std::to_string(times.count),
          mean(times.total), format_fixed(times.median(), 1), std::to_string(times.min),
          std::to_string(times.max), format_fixed(times.deviation(), 1), std::to_string(row.runs),
          mean(row.runs), mean(row.levels), mean(row.children)}) {
      output << "," << cell;
    }
    output << "\n";
  }
  return true;
}

}  // namespace cutrace
