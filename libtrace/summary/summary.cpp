#include "summary/summary.hpp"

#include <algorithm>

#include "summary/answer.hpp"
#include "summary/sections.hpp"

namespace cutrace {
namespace {

constexpr size_t max_shown_findings = 3;
constexpr size_t min_finding_lines = 2;
constexpr size_t max_finding_lines = 8;
constexpr size_t min_budget_lines = 1, max_budget_lines = 7, max_budget_rows = 4;
constexpr size_t max_table_rows = 6;
constexpr size_t min_histogram_rows = 3;

// These are shown however little time they took.
constexpr std::string_view headline_calls[] = {"cudaMallocManaged", "cudaFree", "cudaLaunchKernel",
                                               "cudaStreamSynchronize"};

// Start-up has a line of its own at the end, so that it never hides the answer. Code that was
// loaded in warm-up is left to the report, unless that outlasted all that followed.
std::vector<const Finding*> top_findings(const Analysis& analysis) {
  std::vector<const Finding*> top;
  for (const Finding& finding : analysis.findings) {
    if (analysis.budget && !finding.is_fault() && finding.in_warm_up &&
        finding.time_ns < analysis.budget->steady_ns()) {
      continue;
    }
    if (!finding.is_startup && top.size() < max_shown_findings) top.push_back(&finding);
  }
  return top;
}

// With no advice, and cut short.
Lines brief_lines(const Analysis& analysis, const Finding& finding, size_t room) {
  const std::string& site = analysis.locator.at(finding.site.stack).text;
  Lines lines = wrap(
      finding_label(finding) + (site.empty() ? "" : " at " + cut_site(site, 48)) + ": " +
          (finding.gain.empty() || !finding.is_fault() ? "" : finding.gain + ' ') + finding.summary,
      analysis.style);
  if (lines.size() > room) {
    lines[room - 1] = cut_to(lines[room - 1] + lines[room].substr(1), analysis.style.width);
    lines.resize(room);
  }
  return lines;
}

// Beside a budget there is less room, and the first finding whole says more than three cut short.
Lines top_finding_lines(const Analysis& analysis, size_t most, bool favours_first) {
  Lines lines = health_lines(analysis);
  if (lines.size() > most) return {};
  const auto top = top_findings(analysis);
  for (size_t i = 0; i < top.size() && lines.size() + min_finding_lines <= most; ++i) {
    const size_t left = most - lines.size();
    const size_t later = std::min(top.size() - i, left / min_finding_lines) - 1;
    const size_t room = left - min_finding_lines * later;
    const Lines whole = finding_lines(analysis, *top[i]);
    const bool fits = whole.size() <= (i == 0 && favours_first ? left : room);
    append(lines, fits ? whole : brief_lines(analysis, *top[i], room));
  }
  for (const MemoryKind kind : {MemoryKind::managed, MemoryKind::pinned}) {
    const Lines verdict = count_verdict_lines(analysis, kind);
    if (lines.size() + verdict.size() <= most) append(lines, verdict);
  }
  return lines;
}

// The budget and then the findings, each with a blank line after it. Those two aside, they share
// `room` lines.
Lines opening_lines(const Analysis& analysis, size_t room) {
  // How fast a run was that failed is left to the report.
  if (const Lines failures = all_failure_lines(analysis); !failures.empty()) {
    Lines lines;
    append_paragraph(lines, failures);
    lines.emplace_back();
    return lines;
  }
  const Lines verdict = count_verdict_lines(analysis, MemoryKind::managed);
  const auto top = top_findings(analysis);
  size_t kept =
      std::max(top.empty() ? 0 : min_finding_lines, verdict.size()) + health_lines(analysis).size();
  // A fault's advice says more than the budget's smaller rows do.
  if (!top.empty() && top.front()->is_fault()) {
    const size_t whole = finding_lines(analysis, *top.front()).size();
    if (whole + min_budget_lines <= room) kept = std::max(kept, whole);
  }
  Lines lines = answer_lines(analysis, analysis.style,
                             {std::min(minus(room, kept), max_budget_lines), max_budget_rows, 1});
  const size_t most =
      lines.empty() ? max_finding_lines : std::min(room - lines.size(), max_finding_lines);
  append_paragraph(lines, top_finding_lines(analysis, most, !lines.empty()));
  lines.emplace_back();
  return lines;
}

Lines closing_lines(const Analysis& analysis) {
  Lines lines;
  for (const std::string& sentence :
       {window_sentence(analysis), startup_sentence(analysis), error_sentence(analysis)}) {
    if (!sentence.empty()) lines.push_back(cut_to(sentence, analysis.style.width));
  }
  const MemoryTotals& managed = analysis.capture.memory(MemoryKind::managed);
  lines.push_back("managed allocations: " + format_count(managed.live) + " live" +
                  (managed.live > 0 ? " (" + format_bytes(managed.live_bytes) + ")" : "") +
                  ", peak " + format_count(managed.peak) + " (" + format_bytes(managed.peak_bytes) +
                  ')');
  if (const std::string& path = analysis.capture.path; !path.empty()) {
    lines.push_back("more: cutrace report " +
                    shell_word(path.starts_with('-') ? "./" + path : path));
  }
  return lines;
}

bool is_headline(const Operation& operation) {
  return std::ranges::count(headline_calls, operation.runtime_name) > 0;
}

std::vector<const Operation*> table_rows(const Analysis& analysis, size_t room) {
  std::vector<const Operation*> rows;
  for (const Operation& operation : analysis.operations) rows.push_back(&operation);
  std::stable_partition(rows.begin() + (rows.empty() ? 0 : 1), rows.end(),
                        [](const Operation* row) { return is_headline(*row); });
  rows.resize(std::min(rows.size(), room));
  std::sort(rows.begin(), rows.end());  // back into the order of `operations`
  return rows;
}

Lines call_table(const Analysis& analysis, const std::vector<const Operation*>& operations) {
  Rows rows{{"call", "count", "total", "p50", "p99", "max", "waiting"}};
  for (const Operation* operation : operations) {
    const CallFigures& figures = operation->figures;
    rows.push_back({std::string(operation->name), format_count(figures.count),
                    analysis.time(figures.total_ns), analysis.time(figures.quantile(0.5)),
                    analysis.time(figures.quantile(0.99)), analysis.time(figures.max_ns),
                    format_share(figures.wait_ns, figures.total_ns)});
  }
  if (!analysis.capture.has_gpu_records()) {
    for (auto& row : rows) row.pop_back();
  }
  return table(std::move(rows), analysis.style);
}

// The call behind the top finding first, then by time outside start-up.
Lines histograms(const Analysis& analysis, std::vector<const Operation*> rows, size_t room) {
  const auto top = top_findings(analysis);
  const auto rank = [&](const Operation* row) {
    const CallFigures& figures = row->figures;
    return std::tuple(!top.empty() && top.front()->call == row->name, figures.count > 1,
                      figures.total_ns - figures.startup_ns);
  };
  std::stable_sort(rows.begin(), rows.end(), [&](auto* a, auto* b) { return rank(a) > rank(b); });
  Lines lines;
  for (const Operation* row : rows) {
    const size_t left = room - lines.size();
    if (!lines.empty() && (left <= min_histogram_rows || row->figures.count < 2)) break;
    append(lines, histogram_lines(*row, analysis.style, std::min<size_t>(left - 1, 6)));
    lines.emplace_back();
  }
  return lines;
}

}  // namespace

std::string summary_text(const Capture& capture, const Timeline* timeline, const Style& style) {
  return summary_text(Analysis(capture, style, {.timeline = timeline}));
}

std::string summary_text(const Analysis& analysis) {
  Lines lines = title_lines(analysis);
  const Lines closing = closing_lines(analysis);

  // The table's heading, a histogram, and a blank line after each.
  constexpr size_t beside_rows = 3 + min_histogram_rows;
  const auto headlines =
      static_cast<size_t>(std::ranges::count_if(analysis.operations, is_headline));
  const size_t taken =
      lines.size() + closing.size() + beside_rows + std::min<size_t>(headlines + 1, 4);
  append(lines, opening_lines(analysis, minus(summary_height, taken + 2)));

  const size_t room = minus(summary_height, lines.size() + closing.size());
  const auto rows = table_rows(analysis, std::min(max_table_rows, minus(room, beside_rows)));
  if (!rows.empty()) {
    append(lines, call_table(analysis, rows));
    lines.emplace_back();
    append(lines, histograms(analysis, rows, room - rows.size() - 2));
  }
  append(lines, closing);
  return in_alphabet(joined(lines), analysis.style);
}

}  // namespace cutrace
