#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table span_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  // A range can open and close before the delay is over, and a run can end before it is.
  const uint64_t now_ns = std::max(capture.last_ns, capture.read_ns);
  std::vector<SpanBlock> spans = capture.rows<SpanBlock>();
  std::erase_if(spans, [&](const SpanBlock& span) {
    return span.from_ns > now_ns || (span.until_ns != 0 && span.until_ns < span.from_ns);
  });
  TableOf table(spans, view);
  table.add({Type::text, "kind", "recorded"}, [](const SpanBlock& span) {
    return span.kind == SpanKind::attach      ? "attach"
           : span.kind == SpanKind::recording ? "calls"
                                              : "gpu-records";
  });
  table.add({Type::time, "from_ns", "from"},
            [&](const SpanBlock& span) { return capture.elapsed_ns(span.from_ns); });
  table.add({Type::time, "until_ns", "until"}, [&](const SpanBlock& span) {
    return known_if(
        span.until_ns != 0 && (span.kind != SpanKind::recording || span.until_ns <= now_ns),
        capture.elapsed_ns(span.until_ns));
  });
  return table;
}

}  // namespace

const TableKind spans_table{.name = "spans",
                            .title = "What was recorded when",
                            .key = "spans",
                            .rows = span_rows,
                            .if_empty = "The capture marks no stretch of its run.",
                            .on_request = true,
                            .is_of_whole_run = true};

}  // namespace cutrace
