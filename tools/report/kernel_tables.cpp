// Launch statistics and hardware counters, as text and as JSON.
#include <cmath>

#include "analysis/launches.hpp"
#include "tools/report/json_values.hpp"
#include "tools/report/site_tables.hpp"

namespace cutrace {
namespace {

std::vector<LaunchRow> queued_launch_rows(const Analysis& analysis) {
  std::vector<LaunchRow> rows = launch_rows(analysis.capture);
  if (analysis.timeline != nullptr) add_queueing(rows, *analysis.timeline);
  return rows;
}

// "128", or "16x16".
std::string dimensions(const uint32_t (&sizes)[3]) {
  std::string text = std::to_string(sizes[0]);
  if (sizes[1] != 1 || sizes[2] != 1) text += 'x' + std::to_string(sizes[1]);
  return sizes[2] != 1 ? text + 'x' + std::to_string(sizes[2]) : text;
}

std::string launch_sentence(const Analysis& analysis, const LaunchRow& row) {
  const LaunchShape& shape = row.shape;
  std::string text = "grid " + dimensions(shape.grid) + ", block " + dimensions(shape.block);
  if (shape.cluster[0] > 0) text += ", cluster " + dimensions(shape.cluster);
  text += ", " + counted(shape.registers, "register", "registers") + ", " +
          format_bytes(uint64_t{shape.static_shared_bytes} + shape.dynamic_shared_bytes) +
          " shared";
  if (row.in_green_context)
    text += ", green context of " + counted(row.multiprocessors, "SM", "SMs");
  if (const auto& occupancy = row.occupancy) {
    text += "; " + format_fixed(occupancy->waves, 2) + " waves, occupancy up to " +
            format_share(occupancy->share, 1.0) + " (" + occupancy->limited_by() + ')';
  }
  if (row.queued_runs == 0) return text;
  return text + "; queued " + analysis.time(row.queued_ns / row.queued_runs) + " on average";
}

Json launch_json(const Capture& capture, const LaunchRow& row) {
  const LaunchShape& shape = row.shape;
  const Occupancy occupancy = row.occupancy.value_or(Occupancy{});
  const auto derived = [&](const auto& value) {
    return known_if(row.occupancy.has_value(), value);
  };
  const auto limit = [&](uint32_t blocks) { return blocks < INT32_MAX ? derived(blocks) : Json(); };
  const bool queued = row.queued_runs > 0;
  return {
      {"name", capture.work(row.runs.work).name},
      {"count", row.runs.count},
      {"total_ns", row.runs.total_ns},
      {"device", row.runs.device},
      {"grid", shape.grid},
      {"block", shape.block},
      {"cluster", known_if(shape.cluster[0] > 0, shape.cluster)},
      {"registers", shape.registers},
      {"static_shared_bytes", shape.static_shared_bytes},
      {"dynamic_shared_bytes", shape.dynamic_shared_bytes},
      {"driver_shared_bytes",
       derived(row.device != nullptr ? row.device->block.limits.driver_shared_bytes_per_block : 0)},
      {"green_context", row.in_green_context},
      {"multiprocessors", known_if(row.multiprocessors > 0, row.multiprocessors)},
      {"waves_per_sm", derived(occupancy.waves)},
      {"occupancy_percent", derived(100 * occupancy.share)},
      {"active_warps_per_sm", derived(occupancy.warps)},
      {"limited_by", derived(occupancy.limited_by())},
      {"block_limits",
       {{"sm", limit(occupancy.limit_by_sm)},
        {"registers", limit(occupancy.limit_by_registers)},
        {"shared_memory", limit(occupancy.limit_by_shared_memory)},
        {"warps", limit(occupancy.limit_by_warps)}}},
      {"mean_queued_ns", known_if(queued, queued ? row.queued_ns / row.queued_runs : 0)},
      {"max_queued_ns", known_if(queued, row.max_queued_ns)}};
}

Json counted_json(const Capture& capture, const CountersBlock& launch) {
  constexpr const char* keys[counter_kinds] = {
      "compute_percent",   "memory_percent", "dram_percent", "l2_percent", "l1_percent",
      "occupancy_percent", "cycles",         "max_cycles",   "duration_ns"};
  Json json{{"launch", launch.launch},
            {"name", capture.work(launch.work).name},
            {"device", launch.device},
            {"green_multiprocessors",
             known_if(launch.green_multiprocessors > 0, launch.green_multiprocessors)},
            {"problem", or_null(capture.text(launch.problem, 512))}};
  const bool counted = launch.problem == 0;
  for (size_t i = 0; i < counter_kinds; ++i) {
    json[keys[i]] = known_if(counted && !std::isnan(launch.values[i]), launch.values[i]);
  }
  const Bottleneck bottleneck = bottleneck_of(capture, launch);
  json["bottleneck"] = known_if(counted, bottleneck.id);
  json["verdict"] = known_if(counted, bottleneck.sentence);
  return json;
}

}  // namespace

Lines launches_part(const PartWriter& writer) {
  constexpr size_t max_rows = 5;
  const Analysis& analysis = writer.analysis;
  const std::vector<LaunchRow> rows = queued_launch_rows(analysis);
  if (rows.empty())
    return writer.nothing("No launch statistics were recorded; they need full mode.");
  Lines lines{emphasised("launches", analysis.style)};
  const size_t shown = writer.whole ? rows.size() : std::min(rows.size(), max_rows);
  for (const LaunchRow& row : std::span(rows).first(shown)) {
    const std::string figures =
        ": " + counted(row.runs.count, "run", "runs") + ", " + analysis.time(row.runs.total_ns);
    lines.push_back(analysis.names.of(analysis.capture.work(row.runs.work).name,
                                      analysis.style.width - columns_of(figures)) +
                    figures);
    append(lines, wrap(launch_sentence(analysis, row), analysis.style, 2));
  }
  if (shown < rows.size()) {
    lines.push_back("... and " + format_count(rows.size() - shown) + " more: --table launches");
  }
  return lines;
}

Lines counters_part(const PartWriter& writer) {
  const Capture& capture = writer.analysis.capture;
  const Style& style = writer.analysis.style;
  if (capture.counters.empty())
    return writer.nothing("No kernel was counted; use cutrace counters.");
  Lines lines;
  for (const CountersBlock& launch : capture.counters) {
    const CounterValues& values = launch.values;
    const auto percent = [&](const char* label, Counter counter) {
      return label + (std::isnan(values[counter]) ? "-" : format_fixed(values[counter], 1) + '%');
    };
    const auto name = capture.work(launch.work).name;
    if (!lines.empty()) lines.emplace_back();
    lines.push_back(emphasised("launch " + std::to_string(launch.launch) + ": " +
                                   writer.analysis.names.of(name, style.width - 20),
                               style));
    if (launch.problem != 0) {
      append(lines, wrap("not counted: " + printable(capture.text(launch.problem, 512)), style, 2));
      continue;
    }
    append(lines, wrap(bottleneck_of(capture, launch).sentence, style, 2));
    append(lines, wrap(percent("compute ", counter_compute) + percent(", memory ", counter_memory) +
                           percent(", DRAM ", counter_dram) + percent(", L2 ", counter_l2) +
                           percent(", L1/TEX ", counter_l1),
                       style, 2));
    std::string rest = percent("achieved occupancy ", counter_occupancy);
    if (!std::isnan(values[counter_mean_cycles] + values[counter_duration])) {
      rest += ", " + format_count(static_cast<uint64_t>(std::round(values[counter_mean_cycles]))) +
              " cycles, " + format_duration(values[counter_duration], style);
    }
    if (launch.green_multiprocessors > 0) {
      rest += ", in a green context of " + counted(launch.green_multiprocessors, "SM", "SMs");
    }
    append(lines, wrap(rest, style, 2));
  }
  return lines;
}

Json kernel_tables_json(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  return {{"launches", array_of(queued_launch_rows(analysis),
                                [&](const LaunchRow& row) { return launch_json(capture, row); })},
          {"counters", known_if(capture.has_flag(flag_counters),
                                array_of(capture.counters, [&](const CountersBlock& launch) {
                                  return counted_json(capture, launch);
                                }))}};
}

}  // namespace cutrace
