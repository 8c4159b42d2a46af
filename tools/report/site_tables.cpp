#include "tools/report/site_tables.hpp"

#include <algorithm>

#include "analysis/allocations.hpp"
#include "tables/sections.hpp"

namespace cutrace {
namespace {

std::string site_cell(const Location& location) {
  return location.text.empty() ? "(unknown)" : location.text;
}

Lines over_time(const PartWriter& writer) {
  const Analysis& analysis = writer.analysis;
  Rows rows{{"most live, from"}};
  const LiveMemory live(analysis.capture, analysis.timeline, writer.whole ? 16 : 4);
  for (const MemoryKind kind : all_memory_kinds) {
    const auto samples = live.of(kind);
    if (samples.empty()) continue;
    rows.resize(samples.size() + 1, {""});
    rows[0].insert(rows[0].end(), {std::string(memory_kind_name(kind)), "size"});
    for (size_t i = 0; i < samples.size(); ++i) {
      std::vector<std::string>& row = rows[i + 1];
      row[0] = analysis.time(samples[i].from_ns);
      row.insert(row.end(), {format_count(samples[i].count), format_bytes(samples[i].bytes)});
    }
  }
  return rows.size() > 1 ? table(std::move(rows), analysis.style) : Lines{};
}

}  // namespace

Shortener PartWriter::work_names() const {
  return [this](std::string_view name, size_t width) { return analysis.names.of(name, width); };
}

Lines PartWriter::limited(Rows rows, const std::string& name, size_t most,
                          const Shortener& shorten) const {
  const size_t hidden = whole ? 0 : minus(rows.size(), most + 1);
  rows.resize(rows.size() - hidden);
  Lines lines = table(std::move(rows), analysis.style, 0, shorten);
  if (hidden > 0) lines.push_back("... and " + format_count(hidden) + " more: --table " + name);
  return lines;
}

Lines time_part(const PartWriter& writer) {
  const Analysis& analysis = writer.analysis;
  const TimeSplit& split = analysis.split;
  Rows rows{{"where the time went", "time", "share"}};
  const auto add = [&](const char* name, uint64_t ns, uint64_t of_ns) {
    rows.push_back({name, analysis.time(ns), format_share(ns, of_ns)});
  };
  add("host, inside CUDA calls", split.total_ns, split.total_ns);
  add("  start-up", split.startup_ns, split.total_ns);
  add("  waiting for the GPU", split.waiting_ns, split.total_ns);
  add("  copying", split.copying_ns, split.total_ns);
  add("  allocating", split.allocating_ns, split.total_ns);
  add("  launching", split.launching_ns, split.total_ns);
  add("  other", split.other_ns, split.total_ns);
  add("  the tracer", split.tracer_ns, split.total_ns);
  if (analysis.capture.recording_ns > 0) {
    rows.push_back({"the tracer, between calls", analysis.time(analysis.capture.recording_ns), ""});
  }
  if (split.gpu_busy_ns) {
    add("GPU busy", *split.gpu_busy_ns, split.gpu_span_ns);
    add("GPU idle", split.gpu_span_ns - *split.gpu_busy_ns, split.gpu_span_ns);
  }
  Lines lines = table(std::move(rows), analysis.style);
  if (!analysis.capture.has_gpu_records()) {
    append(lines, wrap("Waiting outside syncs is inferred, and the GPU's time needs full mode.",
                       analysis.style));
  }
  return lines;
}

Lines allocations_part(const PartWriter& writer) {
  const Analysis& analysis = writer.analysis;
  Rows rows{{"allocated at", "kind", "made", "live", "live size", "oldest", "median", "newest"}};
  for (const AllocationRow& row : allocation_rows(analysis)) {
    if (row.live == 0 && !writer.whole) continue;
    const std::vector<uint64_t>& ages = row.ages_ns;
    const auto age = [&](size_t index) { return ages.empty() ? "-" : analysis.time(ages[index]); };
    rows.push_back({site_cell(*row.location), std::string(memory_kind_name(row.kind)),
                    format_count(row.allocations), format_count(row.live),
                    format_bytes(row.live_bytes), age(ages.size() - 1), age(ages.size() / 2),
                    age(0)});
  }
  if (rows.size() == 1) return writer.nothing("No allocation sites were recorded.");
  Lines lines = writer.limited(std::move(rows), "allocations", 10);
  lines.emplace_back();
  append(lines, over_time(writer));
  return lines;
}

Lines paging_part(const PartWriter& writer) {
  const Analysis& analysis = writer.analysis;
  if (const std::string problem = paging_problem(analysis.capture); !problem.empty()) {
    const bool matters =
        writer.whole || analysis.capture.memory(MemoryKind::managed).allocations > 0;
    return matters
               ? wrap("Page faults and migrations were not recorded: " + printable(problem) + '.',
                      analysis.style)
               : Lines{};
  }
  const std::string in_kernel = "  in ";
  Rows rows{{"paging of", "GPU faults", "time", "to GPU", "CPU faults", "to host"}};
  const auto add = [&](const std::string& name, const PagingFigures& figures) {
    rows.push_back({name, format_count(figures.gpu_faults), analysis.time(figures.fault_ns),
                    format_bytes(figures.to_device_bytes), format_count(figures.cpu_faults),
                    format_bytes(figures.to_host_bytes)});
  };
  for (const PagingRow& row : paging_rows(analysis)) {
    add(site_cell(*row.location), row.figures);
    for (const Ref work : row.kernels()) {
      add(in_kernel + std::string(analysis.capture.work(work).name), row.by_work.at(work));
    }
  }
  if (rows.size() == 1) return writer.nothing("There were no page faults or migrations.");
  return writer.limited(std::move(rows), "paging", 10, [&](std::string_view cell, size_t width) {
    if (!cell.starts_with(in_kernel)) return analysis.names.of(cell, width);
    return in_kernel + analysis.names.of(cell.substr(in_kernel.size()), width - in_kernel.size());
  });
}

Lines ranges_part(const PartWriter& writer) {
  const Analysis& analysis = writer.analysis;
  Rows rows{{"NVTX range", "style", "count", "total", "min", "mean", "max"}};
  for (const RangeRow& row : ranked_ranges(analysis.capture)) {
    const auto time = [&](uint64_t ns) {
      return row.style == RangeStyle::mark ? "" : analysis.time(ns);
    };
    rows.push_back({std::string(row.name), std::string(range_style_name(row.style)),
                    format_count(row.count), time(row.total_ns), time(row.min_ns),
                    time(row.total_ns / std::max<uint64_t>(row.count, 1)), time(row.max_ns)});
  }
  if (rows.size() == 1) return writer.nothing("No NVTX ranges or marks were recorded.");
  return writer.limited(std::move(rows), "ranges", 10);
}

}  // namespace cutrace
