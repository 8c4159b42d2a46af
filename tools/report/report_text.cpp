#include "tools/report/report_text.hpp"

#include <algorithm>

#include "summary/answer.hpp"
#include "summary/sections.hpp"
#include "tools/report/notices.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr size_t default_call_details = 4;

Lines report_heading(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  Lines lines = title_lines(analysis);
  const auto note = [&](const std::string& text) { append(lines, wrap(text, analysis.style, 2)); };
  note(cut_to(capture.command, 2 * analysis.style.width) + " on " + cut_to(capture.host, 64) +
       ", " + analysis.time(analysis.totals.duration_ns) +
       (capture.has_flag(flag_attached) ? " recorded" : " from its first CUDA call"));
  for (const Notice& notice : notices_of(analysis)) note(notice.text);
  return lines;
}

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

Lines memory_table(const MemoryTotals (&memory)[memory_kinds], const char* heading,
                   const Style& style) {
  const View view{Format::text, style};
  return table_text(memory_totals(memory, heading, view), "memory", view);
}

std::vector<std::string> report_table_names() {
  std::vector<std::string> names{"processes"};
  for (const TableKind* kind : table_kinds) names.emplace_back(kind->name);
  return names;
}

std::string report_text(const Analysis& analysis, const std::vector<std::string>& tables,
                        const std::vector<std::string>& calls) {
  const bool chosen = !tables.empty() || !calls.empty();
  const View view{Format::text, analysis.style, chosen};
  Lines lines;
  if (!chosen) append_paragraph(lines, all_failure_lines(analysis));
  if (!chosen || has(tables, budget_table.name)) {
    append_paragraph(lines, answer_lines(analysis, analysis.style, {.lines = SIZE_MAX}));
  }
  for (const TableKind* kind : table_kinds) {
    if (chosen ? has(tables, kind->name) : kind->is_default_for(analysis.capture)) {
      append_paragraph(lines, table_text(*kind, analysis, view));
    }
  }
  size_t details = 0;
  for (const Operation& operation : analysis.operations) {
    const bool asked_for =
        has(calls, "all") || std::any_of(calls.begin(), calls.end(),
                                         [&](auto& name) { return operation.is_called(name); });
    const bool worth_showing = operation.figures.count > 1 || operation.figures.blocked_calls > 0;
    if (chosen ? asked_for : worth_showing && ++details <= default_call_details) {
      append_paragraph(lines, call_details(analysis, operation, view));
    }
  }
  append_paragraph(lines, hints_for(analysis, lines));
  return in_alphabet(joined(report_heading(analysis)) + joined(lines), analysis.style);
}

}  // namespace cutrace
