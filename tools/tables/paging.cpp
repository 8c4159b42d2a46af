#include "analysis/allocations.hpp"
#include "tools/common/gpus.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr std::string_view in_kernel = "  in ";

// The paging of one line's memory on one GPU: all of it, or that during one kernel.
struct PagingLine {
  const PagingRow* row;
  Ref kernel = 0;

  const PagingFigures& figures() const {
    return kernel != 0 ? row->by_work.at(kernel) : row->figures;
  }
};

using PagingTable = TableOf<std::vector<PagingLine>&>;

auto paging_figure(uint64_t PagingFigures::*member) {
  return [member](const PagingLine& line) { return line.figures().*member; };
}

void add_paging_figures(PagingTable& table, const View& view, unsigned cpu_fault_traits = 0) {
  using Figures = PagingFigures;
  table.add({Type::count, "gpu_faults", "GPU faults"}, paging_figure(&Figures::gpu_faults));
  table.add({Type::time, "fault_ns", "time"}, paging_figure(&Figures::fault_ns));
  table.add({Type::bytes, "to_device_bytes", "to GPU"}, paging_figure(&Figures::to_device_bytes));
  table.add({Type::time, "to_device_ns"}, paging_figure(&Figures::to_device_ns));
  table.add({Type::bytes, "from_peer_bytes", "GPU to GPU", when_known},
            [&](const PagingLine& line) {
              const uint64_t bytes = line.figures().from_peer_bytes;
              return known_if(bytes > 0 || !view.is_for_people(), bytes);
            });
  table.add({Type::time, "from_peer_ns"}, paging_figure(&Figures::from_peer_ns));
  table.add({Type::count, "cpu_faults", "CPU faults", cpu_fault_traits},
            paging_figure(&Figures::cpu_faults));
  table.add({Type::bytes, "to_host_bytes", "to host"}, paging_figure(&Figures::to_host_bytes));
  table.add({Type::time, "to_host_ns"}, paging_figure(&Figures::to_host_ns));
}

Json paging_kernels_json(const Capture& capture, const PagingRow& row, size_t most) {
  const View view{Format::json};
  std::vector<PagingLine> lines;
  for (const Ref kernel : row.kernels()) {
    if (lines.size() < most) lines.push_back({&row, kernel});
  }
  PagingTable table(lines, view);
  table.add({Type::work, "name"},
            [&](const PagingLine& line) { return work_name(capture, line.kernel); });
  add_paging_figures(table, view);
  return table_json(table);
}

Table paging_table_rows(const Analysis& analysis, const View& view) {
  constexpr size_t max_kernels_in_row = 8;
  const Capture& capture = analysis.capture;
  const bool several_gpus = used_several_gpus(capture);
  const std::vector<PagingRow> rows = paging_rows(analysis);
  std::vector<PagingLine> lines;
  for (const PagingRow& row : rows) {
    lines.push_back({&row});
    // Only text, whose rows keep their order, can put each kernel under its line.
    if (view.format != Format::text) continue;
    for (const Ref kernel : row.kernels()) lines.push_back({&row, kernel});
  }
  PagingTable table(lines, view);
  table.add_place(analysis, "", [](const PagingLine& line) { return line.row->where(); });
  table.add({Type::site, "", "paging of"}, [&](const PagingLine& line) {
    if (line.kernel == 0) return or_null(line.row->location->text);
    return Json(std::string(in_kernel).append(capture.work(line.kernel).name));
  });
  table.add({Type::id, "device", several_gpus ? "GPU" : ""},
            [](const PagingLine& line) { return known_device(line.row->device); });
  add_paging_figures(table, view, several_gpus ? when_wide : 0U);
  table.add({Type::bytes, "touched_bytes"}, paging_figure(&PagingFigures::touched_bytes));
  table.add({Type::count, "turns"}, paging_figure(&PagingFigures::turns));
  table.add({Type::nested, "kernels"}, [&](const PagingLine& line) {
    const bool is_detailed = static_cast<size_t>(line.row - rows.data()) < max_detailed_rows;
    return paging_kernels_json(capture, *line.row, is_detailed ? max_kernels_in_row : 0);
  });
  table.brief_rows = 10;
  table.shorten = [&names = analysis.names](std::string_view cell, size_t width) {
    if (!cell.starts_with(in_kernel)) return names.of(cell, width);
    return std::string(in_kernel) +
           names.of(cell.substr(in_kernel.size()), width - in_kernel.size());
  };
  if (const std::string problem = paging_problem(capture); !problem.empty()) {
    table.notes = {"Page faults and migrations were not recorded: " + printable(problem) + '.'};
    table.is_notable = capture.memory(MemoryKind::managed).allocations > 0;
  }
  return table;
}

Json paging_json(const Analysis& analysis) {
  const std::string problem = paging_problem(analysis.capture);
  return {{"recorded", problem.empty()},
          {"reason", or_null(problem)},
          {"allocations", table_json(paging_table_rows(analysis, {Format::json}))}};
}

}  // namespace

const TableKind paging_table{.name = "paging",
                             .title = "Paging",
                             .key = "paging",
                             .rows = paging_table_rows,
                             .if_empty = "There were no page faults or migrations.",
                             .is_of_whole_run = true,
                             .json = paging_json};

}  // namespace cutrace
