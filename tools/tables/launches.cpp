#include "analysis/launches.hpp"

#include "tools/common/gpus.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

std::vector<LaunchRow> queued_launch_rows(const Analysis& analysis) {
  std::vector<LaunchRow> rows = launch_rows(analysis.capture);
  if (analysis.timeline != nullptr) add_queueing(rows, *analysis.timeline);
  return rows;
}

uint64_t shared_bytes_of(const LaunchRow& row) {
  return uint64_t{row.shape.static_shared_bytes} + row.shape.dynamic_shared_bytes;
}

Table launch_table_rows(const Analysis& analysis, const View& view) {
  const auto shape = [](auto member) {
    return [member](const LaunchRow& row) { return Json(row.shape.*member); };
  };
  const auto derived = [](auto get) {
    return [get](const LaunchRow& row) {
      return row.occupancy ? Json(std::invoke(get, *row.occupancy)) : Json();
    };
  };
  const auto limit = [&](auto member) {
    return derived(
        [member](const Occupancy& of) { return known_if(of.*member < INT32_MAX, of.*member); });
  };
  TableOf table(queued_launch_rows(analysis), view);
  table.add({Type::work, "name", "kernel"},
            [&](const LaunchRow& row) { return analysis.capture.work(row.runs.work).name; });
  table.add({Type::count, "count", "count"}, [](const LaunchRow& row) { return row.runs.count; });
  table.add({Type::time, "total_ns", "total"},
            [](const LaunchRow& row) { return row.runs.total_ns; });
  table.add({Type::id, "device", used_several_gpus(analysis.capture) ? "GPU" : ""},
            [](const LaunchRow& row) { return row.runs.device; });
  table.add({Type::sizes, "grid", "grid"}, shape(&LaunchShape::grid));
  table.add({Type::sizes, "block", "block"}, shape(&LaunchShape::block));
  table.add({Type::sizes, "cluster", "cluster"}, [](const LaunchRow& row) {
    return known_if(row.shape.cluster[0] > 0, row.shape.cluster);
  });
  table.add({Type::count, "registers", "registers"}, shape(&LaunchShape::registers));
  table.add({Type::bytes, "", "shared"}, shared_bytes_of);
  table.add({Type::bytes, "static_shared_bytes"}, shape(&LaunchShape::static_shared_bytes));
  table.add({Type::bytes, "dynamic_shared_bytes"}, shape(&LaunchShape::dynamic_shared_bytes));
  table.add({Type::bytes, "driver_shared_bytes"}, [](const LaunchRow& row) {
    return known_if(
        row.occupancy.has_value(),
        row.device != nullptr ? row.device->block.limits.driver_shared_bytes_per_block : 0);
  });
  table.add({Type::flag, "green_context"}, &LaunchRow::in_green_context);
  table.add({Type::count, "multiprocessors"}, [](const LaunchRow& row) {
    return known_if(row.multiprocessors > 0, row.multiprocessors);
  });
  table.add({Type::text, "", "SMs"}, [](const LaunchRow& row) {
    return known_if(row.multiprocessors > 0,
                    std::to_string(row.multiprocessors) + (row.in_green_context ? ", green" : ""));
  });
  table.add({Type::ratio, "waves_per_sm", "waves"}, derived(&Occupancy::waves));
  table.add({Type::percent, "occupancy_percent", "occupancy"},
            derived([](const Occupancy& of) { return 100 * of.share; }));
  table.add({Type::count, "active_warps_per_sm"}, derived(&Occupancy::warps));
  table.add({Type::text, "limited_by", "limited by"}, derived(&Occupancy::limited_by));
  table.add({Type::count, "block_limits/sm"}, limit(&Occupancy::limit_by_sm));
  table.add({Type::count, "block_limits/registers"}, limit(&Occupancy::limit_by_registers));
  table.add({Type::count, "block_limits/shared_memory"}, limit(&Occupancy::limit_by_shared_memory));
  table.add({Type::count, "block_limits/warps"}, limit(&Occupancy::limit_by_warps));
  table.add({Type::time, "mean_queued_ns", "queued"}, [](const LaunchRow& row) {
    return row.queued_runs > 0 ? Json(row.queued_ns / row.queued_runs) : Json();
  });
  table.add({Type::time, "max_queued_ns"},
            [](const LaunchRow& row) { return known_if(row.queued_runs > 0, row.max_queued_ns); });
  return table;
}

std::string launch_sentence(const Analysis& analysis, const LaunchRow& row) {
  const LaunchShape& shape = row.shape;
  std::string text = "grid " + sizes_text(shape.grid) + ", block " + sizes_text(shape.block);
  if (shape.cluster[0] > 0) text += ", cluster " + sizes_text(shape.cluster);
  text += ", " + counted(shape.registers, "register", "registers") + ", " +
          format_bytes(shared_bytes_of(row)) + " shared";
  if (row.in_green_context) {
    text += ", green context of " + counted(row.multiprocessors, "SM", "SMs");
  }
  if (const auto& occupancy = row.occupancy) {
    text += "; " + format_fixed(occupancy->waves, 2) + " waves, occupancy up to " +
            format_share(occupancy->share, 1.0) + " (" + occupancy->limited_by() + ')';
  }
  if (row.queued_runs == 0) return text;
  return text + "; queued " + analysis.time(row.queued_ns / row.queued_runs) + " on average";
}

// Its columns would not fit a terminal.
Lines launches_text(const Analysis& analysis, const View& view) {
  constexpr size_t brief_rows = 5;
  const std::vector<LaunchRow> rows = queued_launch_rows(analysis);
  if (rows.empty()) return {};
  const bool several = used_several_gpus(analysis.capture);
  const size_t shown = std::min(rows.size(), view.whole ? SIZE_MAX : brief_rows);
  Lines lines{emphasised("launches", view.style)};
  for (const LaunchRow& row : std::span(rows).first(shown)) {
    const std::string figures = ": " + counted(row.runs.count, "run", "runs") +
                                (several ? " on " + gpu_label(device_id(row.runs.device)) : "") +
                                ", " + analysis.time(row.runs.total_ns);
    lines.push_back(
        analysis.names.of(analysis.capture.work(row.runs.work).name,
                          std::max<size_t>(minus(view.style.width, columns_of(figures)), 16)) +
        figures);
    append(lines, wrap(launch_sentence(analysis, row), view.style, 2));
  }
  if (shown < rows.size()) lines.push_back(more_rows(rows.size() - shown, "launches"));
  return lines;
}

}  // namespace

const TableKind launches_table{
    .name = "launches",
    .title = "Launches",
    .key = "launches",
    .rows = launch_table_rows,
    .if_empty = "No launch statistics were recorded; they need full mode.",
    .text = launches_text};

}  // namespace cutrace
