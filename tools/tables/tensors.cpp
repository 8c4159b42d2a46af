// PyTorch's tensors: by line, and against what its cache has reserved.
#include "analysis/tensors.hpp"

#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr std::string_view no_tensors =
    "No tensors were recorded. If this is PyTorch, cutrace doctor says whether its version is "
    "known.";

Column cache_column(const Capture& capture) {
  return {Type::id, "device", capture.rows<TensorCacheBlock>().size() > 1 ? "GPU" : ""};
}

Table tensor_table_rows(const Analysis& analysis, const View& view) {
  using Row = const TensorRow&;
  const Capture& capture = analysis.capture;
  std::vector<TensorRow> rows = tensor_rows(analysis);
  if (!view.whole)
    std::erase_if(rows, [](Row row) { return row.at_peak.bytes + row.live.bytes == 0; });
  TableOf table(rows, view);
  table.add_place(analysis, "tensors made at", &TensorRow::where);
  table.add(cache_column(capture), &TensorRow::device);
  table.add({Type::count, "made", "made"}, &TensorRow::made);
  table.add({Type::count, "at_peak", "at peak"}, [](Row row) { return row.at_peak.count; });
  table.add({Type::bytes, "at_peak_bytes", "size"}, [](Row row) { return row.at_peak.bytes; });
  table.add({Type::count, "live", "live"}, [](Row row) { return row.live.count; });
  table.add({Type::bytes, "live_bytes", "live size"}, [](Row row) { return row.live.bytes; });
  table.brief_rows = 10;
  for (const TensorCacheBlock& cache : capture.rows<TensorCacheBlock>()) {
    table.notes.push_back(
        "Tensors" + (analysis.has_several_gpus() ? " on GPU " + std::to_string(cache.device) : "") +
        " peaked at " + format_bytes(cache.totals.peak_bytes) + ", after " +
        analysis.time(capture.elapsed_ns(cache.peak_ns)) + ". PyTorch reserved up to " +
        format_bytes(cache.peak_reserved_bytes) + '.');
  }
  if (capture.header.mode == Mode::light &&
      std::ranges::any_of(rows, [](Row row) { return row.where.stack == 0; })) {
    table.notes.emplace_back(
        "In light, a tensor under 1 MiB gets its line only while their number grows.");
  }
  return table;
}

Table cache_rows(const Analysis& analysis, const View& view) {
  const size_t parts = view.format != Format::text ? samples_over_time : view.whole ? 16 : 4;
  TableOf table(cache_over_time(analysis.capture, parts), view);
  table.add({Type::time, "from_ns", "most in tensors, from"}, &CacheSample::from_ns);
  table.add(cache_column(analysis.capture), &CacheSample::device);
  table.add({Type::bytes, "allocated_bytes", "allocated"}, &CacheSample::allocated_bytes);
  table.add({Type::bytes, "reserved_bytes", "reserved"}, &CacheSample::reserved_bytes);
  table.is_notable = view.format != Format::page;  // which has a chart
  return table;
}

}  // namespace

const TableKind tensors_table{.name = "tensors",
                              .title = "Tensors",
                              .key = "tensors",
                              .rows = tensor_table_rows,
                              .if_empty = no_tensors,
                              .is_of_whole_run = true};

const TableKind tensors_over_time_table{.name = "tensors-over-time",
                                        .title = "Allocated and reserved over time",
                                        .key = "tensors_over_time",
                                        .rows = cache_rows,
                                        .if_empty = no_tensors,
                                        .is_of_whole_run = true};

}  // namespace cutrace
