#include "summary/sections.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "summary/budget_words.hpp"

namespace cutrace {
namespace {

// Rows start at 1, 2, 4, ... 512 of each of ns, µs, ms and s, so that their bounds read well.
constexpr size_t steps_per_unit = 10;

double step_floor(size_t step) {
  const size_t unit = std::min<size_t>(step / steps_per_unit, 3);
  return std::pow(1000.0, static_cast<double>(unit)) *
         std::pow(2.0, static_cast<double>(step - unit * steps_per_unit));
}

std::string step_label(size_t step, const Style& style) {
  const char* const units[] = {" ns", style.unicode ? " µs" : " us", " ms", " s"};
  const size_t unit = std::min<size_t>(step / steps_per_unit, 3);
  return std::to_string(uint64_t{1} << (step - unit * steps_per_unit)) + units[unit];
}

std::map<size_t, uint64_t> counts_by_step(const Histogram& histogram) {
  std::map<size_t, uint64_t> counts;
  size_t step = 0;
  for (size_t bucket = 0; bucket < Histogram::size; ++bucket) {
    if (histogram.counts[bucket] == 0) continue;
    const uint64_t middle = (Histogram::from(bucket) + Histogram::from(bucket + 1) - 1) / 2;
    while (step_floor(step + 1) <= static_cast<double>(middle)) ++step;
    counts[step] += histogram.counts[bucket];
  }
  return counts;
}

void colour_id(const Finding& finding, const Style& style, Lines& lines) {
  if (!style.color) return;
  lines.front().replace(0, finding.id.size(), "\x1b[1;33m" + std::string(finding.id) + "\x1b[0m");
}

// The command is never wrapped, so that it can be copied.
Lines failure_lines(const Analysis& analysis, const Finding& finding) {
  const Style& style = analysis.style;
  Lines lines = wrap(finding_label(finding) + ": " + finding.summary, style);
  colour_id(finding, style, lines);
  if (const std::string where = where_sentence(analysis, finding); !where.empty()) {
    append(lines, wrap(where, style, 2));
  }
  for (const std::string& detail : finding.details) {
    lines.push_back(cut_to("    " + detail, style.width));
  }
  append(lines, wrap(finding.advice, style, 2));
  if (!finding.command.empty()) lines.push_back("    " + finding.command);
  return lines;
}

}  // namespace

std::string_view mode_name(Mode mode) { return mode == Mode::full ? "full" : "light"; }

std::string_view state_name(ProcessState state) {
  if (state == ProcessState::exited) return "exited";
  return state == ProcessState::running ? "running" : "cut-short";
}

std::string_view work_kind_name(WorkKind kind) {
  constexpr std::string_view names[] = {"kernel", "graph", "copy", "memset"};
  return names[static_cast<size_t>(kind)];
}

std::string_view memory_kind_name(MemoryKind kind) {
  if (kind == MemoryKind::managed) return "managed";
  return kind == MemoryKind::device ? "device" : "pinned";
}

std::string_view range_style_name(RangeStyle style) {
  if (style == RangeStyle::push_pop) return "push/pop";
  return style == RangeStyle::start_end ? "start/end" : "mark";
}

Lines title_lines(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  std::string title = "cutrace: " + cut_to(capture.program, 32) + " (pid " +
                      std::to_string(capture.header.pid) + "), ";
  if (const auto rank = capture.rank()) title += "rank " + std::to_string(*rank) + ", ";
  if (!capture.devices.empty()) title += cut_to(capture.devices.front().name, 32) + ", ";
  if (capture.devices.size() > 1) title += std::to_string(capture.devices.size()) + " GPUs, ";
  title += capture.has_flag(flag_counters) ? "counters" : mode_name(capture.header.mode);
  if (capture.state != ProcessState::exited) title.append(", ").append(state_name(capture.state));
  // A line does not break inside the count of what was dropped.
  const std::string dropped = counted(analysis.totals.dropped, "record", "records") + " dropped";
  Lines lines = wrap(title + ',', analysis.style);
  if (columns_of(lines.back()) + 1 + dropped.size() > analysis.style.width) lines.emplace_back(" ");
  lines.back() += ' ' + dropped;
  return lines;
}

std::string function_label(const Location& location) {
  const std::string& name = location.frame.function;
  return name.find("operator()") == name.npos ? shorten_name(name, 48) : "";
}

std::string where_sentence(const Analysis& analysis, const Finding& finding) {
  std::string text;
  const auto add = [&](const char* separator, const std::string& part) {
    text += (text.empty() ? "" : separator) + part;
  };
  const Location& location = analysis.locator.at(finding.site.stack);
  if (finding.after != 0) {
    add("", printable(place_text(place_of(analysis.locator, finding.site.stack, finding.after))));
  } else if (!location.text.empty()) {
    add("", "at " + printable(location.text));
  }
  if (const std::string name = function_label(location); !name.empty()) add(" ", "in " + name);
  if (location.own != nullptr) add(", ", "called from " + printable(location.own->text));
  if (!location.library.empty()) add(", ", "through " + printable(location.library));
  if (const std::string_view range = analysis.capture.text(finding.site.range); !range.empty()) {
    add(", ", "in NVTX range '" + cut_to(range, 48) + "'");
  }
  std::string_view role;
  for (const RelatedSite& related : finding.related) {
    const std::string site = printable(analysis.locator.at(related.stack).text);
    if (std::exchange(role, related.role) == related.role) {
      add(", ", site);
    } else {
      add("; ", std::string(role) + " at " + site);
    }
  }
  return text;
}

std::string finding_label(const Finding& finding) {
  return std::string(finding.id) + (finding.measured ? "" : " (likely)");
}

Lines finding_lines(const Analysis& analysis, const Finding& finding) {
  if (finding.is_failure) return failure_lines(analysis, finding);
  std::string text = finding_label(finding) + ": " + finding.summary + ' ';
  if (finding.from_events && analysis.event_share() < 1) {
    text += "This covers " + analysis.events_held() + ". ";
  }
  Lines lines = wrap(text + finding.advice + (finding.gain.empty() ? "" : ' ' + finding.gain),
                     analysis.style);
  colour_id(finding, analysis.style, lines);
  if (const std::string where = where_sentence(analysis, finding); !where.empty()) {
    append(lines, wrap(where, analysis.style, 2));
  }
  return lines;
}

Lines all_failure_lines(const Analysis& analysis) {
  Lines lines;
  for (const Finding& finding : analysis.findings) {
    if (finding.is_failure) append(lines, failure_lines(analysis, finding));
  }
  return lines;
}

Lines health_lines(const Analysis& analysis) {
  const std::string& sentence = analysis.health.sentence;
  return sentence.empty() ? Lines{} : wrap(sentence, analysis.style);
}

std::string window_sentence(const Analysis& analysis) {
  const WindowState& window = analysis.capture.header.window;
  if (analysis.capture.has_flag(flag_counters))
    return "kernels were replayed, so calls were not timed";
  if (analysis.capture.has_flag(flag_attached)) {
    const uint64_t frees = analysis.capture.header.earlier_frees;
    return "recorded by attach: earlier allocations are unknown" +
           (frees > 0
                ? ", so " + counted(frees, "free of them is", "frees of them are") + " not counted"
                : "");
  }
  if (window.description == 0) return {};
  const std::string limit = cut_to(analysis.capture.text(window.description, 512), 200);
  return analysis.split.span_ns == 0
             ? "no calls were recorded: recording never started (" + limit + ')'
             : analysis.time(analysis.split.span_ns) + " was recorded, " + limit;
}

Lines count_verdict_lines(const Analysis& analysis, MemoryKind kind) {
  const bool managed = kind == MemoryKind::managed;
  const std::optional<CountEffect>& effect =
      managed ? analysis.managed_effect : analysis.pinned_effect;
  if (!effect || (managed && analysis.has_finding("managed-count"))) return {};
  return wrap(std::string(memory_kind_name(kind)) +
                  "-count: " + std::string(verdict_name(*effect)) + ". " +
                  describe_count_effect(analysis, *effect, kind),
              analysis.style);
}

Lines histogram_lines(const Operation& operation, const Style& style, size_t max_rows) {
  constexpr size_t longest_bar = 24;
  const std::map<size_t, uint64_t> by_step = counts_by_step(operation.figures.histogram);
  if (by_step.empty() || max_rows == 0) return {};
  const size_t first = by_step.begin()->first;
  const size_t steps = by_step.rbegin()->first - first + 1;

  // Empty rows are dropped before any are merged, and where they would be most of the rows.
  const bool keeps_empty = steps <= std::min(max_rows, 2 * by_step.size());
  std::map<size_t, uint64_t> counts;
  size_t stride = 0;
  do {
    ++stride;
    counts.clear();
    for (const auto& [step, count] : by_step) counts[(step - first) / stride] += count;
  } while (counts.size() > max_rows);
  for (size_t row = 0; keeps_empty && row < steps; ++row) counts.try_emplace(row, 0);

  uint64_t most = 1;
  for (const auto& [row, count] : counts) most = std::max(most, count);
  std::vector<std::vector<std::string>> rows;
  for (const auto& [row, count] : counts) {
    const size_t step = first + row * stride;
    rows.push_back({rows.empty() ? std::string(operation.name) : "", step_label(step, style) + " -",
                    step_label(step + stride, style), format_count(count)});
  }
  Lines lines = table(std::move(rows), {style.unicode, style.width - longest_bar - 2});
  auto line = lines.begin();
  for (const auto& [row, count] : counts) {
    *line += " |";
    const double share = static_cast<double>(count) / static_cast<double>(most);
    for (auto n = static_cast<size_t>(std::ceil(share * longest_bar)); n > 0; --n) {
      *line += style.unicode ? "█" : "#";
    }
    ++line;
  }
  return lines;
}

std::string startup_sentence(const Analysis& analysis) {
  std::string calls;
  for (const Operation& operation : analysis.operations) {
    if (operation.figures.startup_ns == 0) continue;
    calls += (calls.empty() ? "" : ", ") + printable(operation.name);
  }
  if (calls.empty()) return {};
  return "CUDA's start-up: " +
         analysis.time(minus(analysis.split.startup_ns, analysis.split.loading_ns)) + ", inside " +
         calls;
}

std::string error_sentence(const Analysis& analysis) {
  std::string text;
  for (const Operation& operation : analysis.operations) {
    const char* separator = text.empty() ? "errors: " : "; ";
    bool named = false;
    for (const auto& [name, count] : operation.figures.errors_by_name) {
      text += std::exchange(named, true) ? ", " : separator + printable(operation.name) + ' ';
      text += format_count(count) + " x " + printable(name);
    }
  }
  return text;
}

}  // namespace cutrace
