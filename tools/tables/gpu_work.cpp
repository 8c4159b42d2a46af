// Kernels, graphs, copies and memsets.
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

TableOf<std::vector<const Work*>> work_table(const Capture& capture,
                                             std::initializer_list<WorkKind> kinds,
                                             const char* heading, const View& view) {
  TableOf table(works_of(capture, kinds), view);
  // A graph's name has its kernels' cut short, so the page lists them under it.
  table.add({Type::work, "name", heading}, [&](const Work* work) {
    return view.format == Format::page && !work->members.empty()
               ? Json{{"name", work->name}, {"kernels", members_json(capture, *work)}}
               : Json(work->name);
  });
  add_run_times(
      table, view, [](const Work* work) -> const RunFigures& { return *work; },
      [](const Work*) { return true; });
  return table;
}

// People get all GPU work in one table, and programs a list of each kind.
Table kernel_rows(const Analysis& analysis, const View& view) {
  if (view.is_for_people()) {
    return work_table(analysis.capture,
                      {WorkKind::kernel, WorkKind::graph, WorkKind::copy, WorkKind::memset},
                      "GPU work", view);
  }
  auto table = work_table(analysis.capture, {WorkKind::kernel}, "", view);
  table.add({Type::prose, "symbol", "", not_in_csv},
            [](const Work* work) { return or_null(work->symbol); });
  return table;
}

Table graph_rows(const Analysis& analysis, const View& view) {
  auto table = work_table(analysis.capture, {WorkKind::graph}, "graph", view);
  table.add({Type::nested, "kernels"},
            [&](const Work* work) { return members_json(analysis.capture, *work); });
  return table;
}

Table transfer_rows(const Analysis& analysis, const View& view) {
  auto table =
      work_table(analysis.capture, {WorkKind::copy, WorkKind::memset}, "copy or memset", view);
  table.add({Type::bytes, "bytes", "size"}, &Work::bytes);
  return table;
}

}  // namespace

Json members_json(const Capture& capture, const Work& graph) {
  return array_of(graph.members, [&](const GraphMember& member) {
    return Json{{"name", capture.work(member.kernel).name}, {"nodes", member.nodes}};
  });
}

const TableKind kernels_table{.name = "kernels",
                              .title = "GPU work",
                              .key = "kernels",
                              .rows = kernel_rows,
                              .if_empty = "No GPU work was recorded."};

const TableKind graphs_table{.name = "graphs",
                             .title = "Graphs",
                             .key = "graphs",
                             .rows = graph_rows,
                             .if_empty = "No graph launches were recorded.",
                             .on_request = true};

const TableKind transfers_table{.name = "transfers",
                                .title = "Copies and memsets",
                                .key = "transfers",
                                .rows = transfer_rows,
                                .if_empty = "No copies or memsets were recorded.",
                                .on_request = true};

}  // namespace cutrace
