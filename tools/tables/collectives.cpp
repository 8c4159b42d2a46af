#include "analysis/collectives.hpp"

#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table collective_table_rows(const Analysis& analysis, const View& view) {
  using Row = const CollectiveRow&;
  const auto mean = [](uint64_t sum, uint64_t count) {
    return known_if(count > 0, sum / std::max<uint64_t>(count, 1));
  };
  TableOf table(collective_rows(analysis), view);
  table.add_place(analysis, "collective at", &CollectiveRow::where);
  table.add({Type::text, "kind", "kind"}, [](Row row) { return name_of(row.kind); });
  table.add({Type::text, "communicator", "communicator", not_in_text},
            [](Row row) { return format_hex(row.communicator->id); });
  table.add({Type::prose, "communicator_name"},
            [&](Row row) { return or_null(analysis.capture.text(row.communicator->name)); });
  table.add({Type::id, "communicator_rank"}, [](Row row) { return row.communicator->rank; });
  table.add({Type::count, "ranks", "ranks"}, [](Row row) { return row.communicator->ranks; });
  table.add({Type::count, "count", "count"}, &CollectiveRow::count);
  table.add({Type::bytes, "bytes"}, &CollectiveRow::bytes);
  table.add({Type::bytes, "", "size"}, [&](Row row) { return mean(row.bytes, row.count); });
  table.add({Type::count, "timed"}, &CollectiveRow::timed);
  table.add({Type::time, "mean_ns", "mean", when_known},
            [&](Row row) { return mean(row.timed_ns, row.timed); });
  table.add({Type::ratio, "gb_per_s", "GB/s", when_known}, &CollectiveRow::rate);
  table.add({Type::ratio, "bus_gb_per_s", "bus GB/s", when_known | when_wide},
            &CollectiveRow::bus_rate);
  table.brief_rows = 10;
  return table;
}

Table communication_rows(const Analysis& analysis, const View& view) {
  TableOf table(communication_in(analysis), view);
  table.add({Type::id, "device", "collectives on GPU"}, &Communication::device);
  table.add({Type::time, "span_ns", "over"}, &Communication::span_ns);
  table.add({Type::time, "hidden_ns", "hidden"}, &Communication::hidden_ns);
  table.add({Type::time, "exposed_ns", "exposed or waiting"}, &Communication::exposed_ns);
  table.add({Type::text, "confidence"},
            [&](const Communication&) { return confidence_name(analysis.capture.is_estimated()); });
  table.is_notable = false;  // the answer has a sentence
  return table;
}

}  // namespace

const TableKind collectives_table{
    .name = "collectives",
    .title = "Collectives",
    .key = "collectives",
    .rows = collective_table_rows,
    .if_empty =
        "No collectives were recorded. That takes NCCL 2.28, and no other profiler plug-in.",
    .is_of_whole_run = true};

const TableKind communication_table{.name = "communication",
                                    .title = "Communication",
                                    .key = "communication",
                                    .rows = communication_rows,
                                    .if_empty = "None of NCCL's kernels was timed."};

}  // namespace cutrace
