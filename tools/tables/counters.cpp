#include <cmath>

#include "analysis/launches.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table counter_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  const Column value_columns[counter_kinds] = {{Type::percent, "compute_percent", "compute"},
                                               {Type::percent, "memory_percent", "memory"},
                                               {Type::percent, "dram_percent", "DRAM"},
                                               {Type::percent, "l2_percent", "L2"},
                                               {Type::percent, "l1_percent", "L1"},
                                               {Type::percent, "occupancy_percent", "occupancy"},
                                               {Type::count, "cycles", "cycles"},
                                               {Type::count, "max_cycles"},
                                               {Type::time, "duration_ns", "duration"}};
  const auto problem = [&](const CountersBlock& launch) {
    return or_null(capture.text(launch.problem, 512));
  };
  TableOf table(capture.counters, view);
  table.add({Type::count, "launch", "launch"}, &CountersBlock::launch);
  table.add({Type::work, "name", "kernel"},
            [&](const CountersBlock& launch) { return capture.work(launch.work).name; });
  table.add({Type::id, "device"}, &CountersBlock::device);
  table.add({Type::count, "green_multiprocessors"}, [](const CountersBlock& launch) {
    return known_if(launch.green_multiprocessors > 0, launch.green_multiprocessors);
  });
  table.add({Type::prose, "problem"}, problem);
  table.add({Type::text, "bottleneck"}, [&](const CountersBlock& launch) {
    return known_if(launch.problem == 0, bottleneck_of(capture, launch).id);
  });
  table.add({Type::prose, "verdict", "verdict"}, [&](const CountersBlock& launch) {
    if (launch.problem == 0) return Json(bottleneck_of(capture, launch).sentence);
    return view.is_for_people() ? problem(launch) : Json();
  });
  for (size_t i = 0; i < counter_kinds; ++i) {
    table.add(value_columns[i], [i](const CountersBlock& launch) {
      return known_if(launch.problem == 0 && !std::isnan(launch.values[i]), launch.values[i]);
    });
  }
  return table;
}

// Its columns would not fit a terminal.
Lines counters_text(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  const Style& style = view.style;
  Lines lines;
  for (const CountersBlock& launch : capture.counters) {
    const CounterValues& values = launch.values;
    const auto percent = [&](const char* label, Counter counter) {
      return label + (std::isnan(values[counter]) ? "-" : format_fixed(values[counter], 1) + '%');
    };
    const auto name = capture.work(launch.work).name;
    if (!lines.empty()) lines.emplace_back();
    lines.push_back(emphasised("launch " + std::to_string(launch.launch) + ": " +
                                   analysis.names.of(name, style.width - 20),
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

Json counters_json(const Analysis& analysis) {
  return known_if(analysis.capture.has_flag(flag_counters),
                  table_json(counter_rows(analysis, {Format::json})));
}

}  // namespace

const TableKind counters_table{.name = "counters",
                               .title = "Counters",
                               .key = "counters",
                               .rows = counter_rows,
                               .if_empty = "No kernel was counted; use cutrace counters.",
                               .is_of_counters = true,
                               .is_of_whole_run = true,
                               .text = counters_text,
                               .json = counters_json};

}  // namespace cutrace
