#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table span_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  TableOf table(capture.rows<SpanBlock>(), view);
  table.add({Type::text, "kind", "recorded"}, [](const SpanBlock& span) {
    return span.kind == SpanKind::attach ? "attach" : "gpu-records";
  });
  table.add({Type::time, "from_ns", "from"},
            [&](const SpanBlock& span) { return capture.elapsed_ns(span.from_ns); });
  table.add({Type::time, "until_ns", "until"}, [&](const SpanBlock& span) {
    return known_if(span.until_ns != 0, capture.elapsed_ns(span.until_ns));
  });
  return table;
}

}  // namespace

const TableKind spans_table{.name = "spans",
                            .title = "When CUPTI was on",
                            .key = "spans",
                            .rows = span_rows,
                            .if_empty = "The capture does not say that CUPTI was ever on.",
                            .on_request = true};

}  // namespace cutrace
