// All that is behind the findings `out-of-memory` and `gpu-fault`, which list only the first rows.
#include "analysis/gpu_fault.hpp"
#include "analysis/out_of_memory.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table holder_rows(const Analysis& analysis, const View& view) {
  using Row = const HolderRow&;
  const std::optional<OutOfMemory> found = out_of_memory(analysis);
  TableOf table(found ? found->holders : std::vector<HolderRow>(), view);
  table.add_place(analysis, "held as memory ran out", [](Row row) { return Where{row.stack}; });
  table.add({Type::text, "kind", "kind"},
            [](Row row) { return row.are_tensors ? "tensors" : "allocations"; });
  table.add({Type::count, "count", "count"}, [](Row row) { return row.held.count; });
  table.add({Type::bytes, "bytes", "size"}, [](Row row) { return row.held.bytes; });
  table.add({Type::flag, "grows"}, &HolderRow::grows);
  table.add({Type::bytes, "bytes_a_step", "growth a step", when_known}, &HolderRow::bytes_a_step);
  table.brief_rows = 10;
  table.is_notable = found && !found->went_on;
  if (found && found->went_on) {
    const uint64_t bytes = found->block.wanted_bytes;
    const std::string& site = analysis.locator.at(found->block.failed.stack).text;
    table.notes = {"A request" + (bytes != 0 ? " for " + format_bytes(bytes) : "") + " failed" +
                   (site.empty() ? "" : " at " + printable(site)) + ", and the program went on."};
  }
  return table;
}

Table suspect_rows(const Analysis& analysis, const View& view) {
  using Row = const Suspect&;
  const Capture& capture = analysis.capture;
  const std::optional<GpuFault> fault = gpu_fault(analysis);
  TableOf table(fault ? fault->suspects : std::vector<Suspect>(), view);
  table.add({Type::work, "name", "may have faulted"},
            [&](Row row) { return capture.work(row.work).name; });
  table.add({Type::count, "count", "launches"}, &Suspect::count);
  table.add({Type::flag, "is_new"}, &Suspect::is_new);
  table.add({Type::text, "", "ever finished"}, [](Row row) { return row.is_new ? "no" : "yes"; });
  table.add({Type::time, "start_ns"}, [&](Row row) { return capture.elapsed_ns(row.oldest_ns); });
  table.add_place(analysis, "launched at", &Suspect::where);
  table.is_notable = table.rows.size() > 1;
  return table;
}

}  // namespace

const TableKind holders_table{.name = "holders",
                              .title = "Held as memory ran out",
                              .key = "holders",
                              .rows = holder_rows,
                              .if_empty = "No request for GPU memory failed.",
                              .is_of_whole_run = true};

const TableKind suspects_table{.name = "suspects",
                               .title = "Launches that may have faulted",
                               .key = "suspects",
                               .rows = suspect_rows,
                               .if_empty = "No launch is suspected of a fault.",
                               .is_of_whole_run = true};

}  // namespace cutrace
