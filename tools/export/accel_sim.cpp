// The hardware file that Accel-Sim's correlator reads, in its Nsight Compute form. The correlator
// takes each row of figures for the next kernel, so there is one row for each, numbered from 0.
#include <cmath>

#include "support/dynamic_linker.hpp"
#include "tools/common/csv.hpp"
#include "tools/common/terminal.hpp"
#include "tools/export/exports.hpp"

namespace cutrace {
namespace {

void check_has_cycles(const Capture& capture) {
  if (capture.counters.empty()) {
    throw CaptureError(
        "it has no cycle counts; record them with cutrace counters --count 0 -- CMD");
  }
  for (const CountersBlock& launch : capture.counters) {
    if (launch.problem != 0 || std::isnan(launch.values[counter_mean_cycles])) {
      throw CaptureError("launch " + std::to_string(launch.launch) +
                         " has no cycle count, and a gap would pair the wrong kernels");
    }
    if (launch.device != capture.counters.front().device ||
        capture.device(launch.device) == nullptr) {
      throw CaptureError(
          "the correlator needs launches on one known GPU; set CUDA_VISIBLE_DEVICES");
    }
  }
}

// The fewest launches that have nine tenths of the cycles, or else the ten longest.
void list_longest(const Capture& capture) {
  constexpr size_t max_listed = 10;
  std::vector<CountersBlock> launches = capture.counters;
  const auto cycles = [](const CountersBlock& launch) {
    return launch.values[counter_mean_cycles];
  };
  double all = 0, listed = 0;
  for (const CountersBlock& launch : launches) all += cycles(launch);
  std::stable_sort(launches.begin(), launches.end(),
                   [&](auto& a, auto& b) { return cycles(a) > cycles(b); });
  Rows rows{{"launch", "cycles", "share", "kernel"}};
  for (const CountersBlock& launch : launches) {
    listed += cycles(launch);
    rows.push_back({std::to_string(launch.launch),
                    format_count(static_cast<uint64_t>(std::round(cycles(launch)))),
                    format_share(cycles(launch), all),
                    std::string(capture.work(launch.work).name)});
    if (listed >= 0.9 * all || rows.size() > max_listed) break;
  }
  say("these have " + format_share(listed, all) + " of the GPU time of the " +
      counted(launches.size(), "launch", "launches") + " counted:");
  std::fputs(joined(table(std::move(rows), output_style(false), 3)).c_str(), stderr);
  const std::string first = std::to_string(launches.front().launch);
  say("trace one with DYNAMIC_KERNEL_LIMIT_START=" + first + " DYNAMIC_KERNEL_LIMIT_END=" + first);
  if (capture.counters.back().launch != capture.counters.size()) {
    warn(
        "some launches were not counted; the correlator pairs kernels in order, so simulate these "
        "alone");
  }
}

}  // namespace

bool write_accel_sim(Inputs& inputs, Output& output) {
  if (inputs.size() > 1)
    throw UsageError("the correlator reads one run to a file; name one capture");
  const std::string_view name = file_name(output.path());
  const size_t read = inputs.each_capture([&](const Capture& capture, Source&) {
    check_has_cycles(capture);
    output
        << "ID,Process ID,Process Name,Kernel Name,Launch,Metric Name,Metric Unit,Metric Value\n";
    for (size_t id = 0; id < capture.counters.size(); ++id) {
      const CountersBlock& launch = capture.counters[id];
      const std::string start = std::to_string(id) + ',' + std::to_string(capture.header.pid) +
                                ',' + csv_text(capture.program) + ',' +
                                csv_text(shorten_name(capture.work(launch.work).name, 256)) + ',' +
                                std::to_string(launch.launch) + ',';
      output << start << "device__attribute_display_name,,"
             << csv_text(capture.device(launch.device)->name) << "\n"
             << start << counter_metrics[counter_mean_cycles] << ",cycle,"
             << format_fixed(launch.values[counter_mean_cycles], 2) << "\n";
    }
    list_longest(capture);
  });
  if (read > 0 && !output.draft().empty() &&
      (name.find("gpc__cycles_elapsed") == name.npos || name.find(".csv") == name.npos)) {
    warn("the correlator finds only files with names such as run.csv.gpc__cycles_elapsed.0");
  }
  return read > 0;
}

}  // namespace cutrace
