#include "summary/budget_words.hpp"
#include "tools/common/gpus.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table device_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  const uint64_t span_ns = analysis.split.gpu_span_ns;
  std::map<DeviceId, RunFigures> runs;
  for (const auto& [ref, work] : capture.works) {
    for (const auto& [device, figures] : work.by_device) {
      runs[device].count += figures.count;
      runs[device].total_ns += figures.total_ns;
    }
  }
  // Work of no known device may have been any one's.
  const bool has_runs = capture.has_gpu_records() && runs[no_device].count == 0;
  const auto runs_on = [&](const Device& gpu) { return runs[device_id(gpu.block.ordinal)]; };
  const auto if_given = [](int32_t figure) { return known_if(figure >= 0, figure); };

  // Programs get them in the order of their first use.
  std::vector<Device> gpus = capture.devices;
  if (view.is_for_people()) {
    std::sort(gpus.begin(), gpus.end(),
              [](auto& a, auto& b) { return a.block.ordinal < b.block.ordinal; });
  }
  TableOf table(gpus, view);
  table.add({Type::id, "ordinal", "GPU"}, [](const Device& gpu) { return gpu.block.ordinal; });
  table.add({Type::text, "name", "name", left_aligned}, &Device::name);
  table.add({Type::count, "multiprocessors", "SMs", when_wide},
            [&](const Device& gpu) { return if_given(gpu.block.multiprocessors); });
  table.add({Type::text, "compute_capability"}, [](const Device& gpu) {
    const DeviceBlock& block = gpu.block;
    return known_if(block.compute_major >= 0, std::to_string(block.compute_major) + '.' +
                                                  std::to_string(block.compute_minor));
  });
  table.add({Type::id, "concurrent_managed_access"},
            [&](const Device& gpu) { return if_given(gpu.block.concurrent_managed_access); });
  table.add({Type::time, "busy_ns", "busy"}, &Device::busy_ns);
  // People get the budget's figure, which leaves out start-up and warm-up.
  table.add({Type::share, "", "idle"}, [&](const Device& gpu) -> Json {
    for (const DeviceBudget& device : budgeted_devices(analysis)) {
      if (device.ordinal != device_id(gpu.block.ordinal)) continue;
      return share_of(device.idle_ns, device.busy_ns + device.idle_ns);
    }
    return nullptr;
  });
  table.add({Type::time, "idle_ns"}, [&](const Device& gpu) {
    return known_if(gpu.busy_ns.has_value(), minus(span_ns, gpu.busy_ns.value_or(0)));
  });
  table.add({Type::count, "runs", "runs"},
            [&](const Device& gpu) { return known_if(has_runs, runs_on(gpu).count); });
  table.add({Type::time, "run_ns", "run time"},
            [&](const Device& gpu) { return known_if(has_runs, runs_on(gpu).total_ns); });
  table.is_notable = used_several_gpus(capture);
  return table;
}

}  // namespace

const TableKind devices_table{.name = "devices",
                              .title = "GPUs",
                              .key = "devices",
                              .rows = device_rows,
                              .if_empty = "No GPU was used."};

}  // namespace cutrace
