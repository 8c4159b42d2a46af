// What had not ended when the capture was read.
#include "analysis/unfinished.hpp"

#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table unfinished_rows(const Analysis& analysis, const View& view) {
  using Group = UnfinishedLaunches;
  const Capture& capture = analysis.capture;
  TableOf table(unfinished_launches(analysis), view);
  table.add({Type::work, "name", "may not have finished"},
            [&](const Group& group) { return capture.work(group.work).name; });
  table.add({Type::count, "count", "launches"}, &Group::count);
  table.add({Type::time, "", "age of oldest"},
            [&](const Group& group) { return age_of(capture, group.oldest_ns); });
  table.add({Type::id, "thread", "thread"}, &Group::tid);
  table.add({Type::time, "start_ns"},
            [&](const Group& group) { return capture.elapsed_ns(group.oldest_ns); });
  table.add_place(analysis, "launched at", &Group::where);
  return table;
}

Table open_call_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  TableOf table(capture.open_calls, view);
  table.add({Type::text, "name", "call that had not returned"},
            [&](const OpenCall& open) { return capture.call_name(open.call); });
  table.add({Type::id, "thread", "thread"}, &OpenCall::tid);
  table.add({Type::time, "start_ns", "entered at"},
            [&](const OpenCall& open) { return capture.elapsed_ns(open.start_ns); });
  table.add({Type::time, "age_ns", "open for", when_known}, [&](const OpenCall& open) {
    return known_if(capture.read_ns != 0, age_of(capture, open.start_ns));
  });
  table.is_notable = view.format == Format::page;  // the text report's heading lists them
  return table;
}

}  // namespace

const TableKind unfinished_table{.name = "unfinished",
                                 .title = "Unfinished launches",
                                 .key = "unfinished_launches",
                                 .rows = unfinished_rows,
                                 .if_empty = "No launch is pending, as far as is known.",
                                 .is_of_whole_run = true};

const TableKind open_calls_table{.name = "open-calls",
                                 .title = "Open calls",
                                 .key = "open_calls",
                                 .rows = open_call_rows,
                                 .if_empty = "No thread was inside a call.",
                                 .is_of_whole_run = true};

}  // namespace cutrace
