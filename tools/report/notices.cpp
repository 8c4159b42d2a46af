#include "tools/report/notices.hpp"

#include <algorithm>

#include "analysis/unfinished.hpp"
#include "summary/sections.hpp"
#include "text/abridge.hpp"
#include "tools/report/losses.hpp"

namespace cutrace {
namespace {

constexpr size_t max_open_calls = 64;

// Empty for a process that exited in the usual way.
std::string ending_sentence(const Capture& capture) {
  const std::optional<uint32_t> status = capture.exit_status();
  const std::string with_status = "with status " + std::to_string(status.value_or(0));
  if (capture.state == ProcessState::running) {
    return "the process was still running when this was read";
  }
  if (capture.state == ProcessState::exited) {
    return status > 0U ? "the run failed: the process exited " + with_status : "";
  }
  if (!status) return "cut-short: the process was killed or it crashed";
  return *status > 0 ? "cut-short: the run failed: the process called _exit " + with_status
                     : "cut-short, but not killed: the process called _exit " + with_status +
                           ", as workers do";
}

// What --from, --to and --range came to in this process.
std::string part_sentence(const Analysis& analysis, const RunPart& part) {
  const auto at = [&](uint64_t ns) { return analysis.time(analysis.capture.elapsed_ns(ns)); };
  const std::string name = " '" + cut_to(part.range, 48) + "'";
  if (part.spans.empty()) {
    if (part.is_cut) return {};
    return part.range.empty()
               ? "nothing to report: the process did not run in the chosen time"
               : "nothing to report: no NVTX range" + name + " lies in the chosen part";
  }
  const std::string when =
      "from " + at(part.spans.front().from_ns) + " to " + at(part.spans.back().to_ns);
  if (part.range.empty()) return "only " + when;
  return "only " + counted(part.ranges, "NVTX range", "NVTX ranges") + name + ": " +
         analysis.time(part.time_within()) + ", " + when;
}

}  // namespace

Notice ending_of(const Capture& capture) {
  const std::optional<uint32_t> status = capture.exit_status();
  if (capture.state == ProcessState::running) return {"running"};
  if (status > 0U) return {"failed with status " + std::to_string(status.value_or(0)), true};
  if (capture.state == ProcessState::exited) return {"exited"};
  return status ? Notice{"left through _exit(0)"} : Notice{"killed or crashed", true};
}

std::vector<Notice> notices_of(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  std::vector<Notice> notices;
  const auto add = [&](std::string text, bool is_warning) {
    if (!text.empty()) notices.push_back({std::move(text), is_warning});
  };
  const bool is_running = capture.state == ProcessState::running;
  add(ending_sentence(capture), is_running || ending_of(capture).is_warning);
  const size_t listed = std::min(capture.open_calls.size(), max_open_calls);
  for (const OpenCall& open : std::span(capture.open_calls).first(listed)) {
    add("thread " + std::to_string(open.tid) + (is_running ? " is in " : " was still in ") +
            printable(capture.call_name(open.call)) + ", entered at " +
            analysis.time(capture.elapsed_ns(open.start_ns)) +
            (is_running ? ", for " + analysis.time(age_of(capture, open.start_ns)) + " so far"
                        : ""),
        true);
  }
  if (const size_t more = capture.open_calls.size() - listed; more > 0) {
    add(counted(more, "more call", "more calls") + " had not returned; --format json lists all",
        true);
  }
  if (!capture.mode_reason.empty()) {
    add((capture.has_flag(flag_counters) ? "no counters, because " : "light, because ") +
            printable(capture.mode_reason),
        true);
  }
  if (const std::string_view problem = capture.probe_problem();
      !problem.empty() && problem != capture.mode_reason) {
    add((capture.is_estimated() ? "the budget ends early, because " : "no budget, because ") +
            printable(problem),
        true);
  }
  for (const Loss& loss : losses_of(analysis)) {
    if (loss.count > 0) add(std::string(loss.meaning) + ": " + format_count(loss.count), true);
  }
  for (const std::string& problem : capture.problems) add("incomplete: " + problem, true);
  add(window_sentence(analysis), analysis.split.span_ns == 0);
  if (const std::optional<RunPart>& part = capture.part) {
    add(part_sentence(analysis, *part), part->spans.empty());
    if (part->is_cut) {
      add(std::string("the capture no longer holds ") +
              (part->spans.empty() ? "" : "the start of ") +
              "the chosen part; raise CUTRACE_MAX_SIZE",
          true);
    }
    add("memory and page faults are known only for the whole run, and are in no finding here",
        false);
  }
  add(startup_sentence(analysis), false);
  return notices;
}

std::string missing_lines_hint(const Analysis& analysis) {
  if (!analysis.locator.has_site_without_line()) return {};
  if (!analysis.locator.reads_symbols()) {
    return "An offset such as app+0x1a2b has no source line, because this cutrace was built "
           "without libdw. "
           "Build the program with -g, and give the offset to addr2line -e.";
  }
  return "An offset such as app+0x1a2b has no source line. To get one, build the program with -g "
         "and run it "
         "again. If it was built so but has moved, report with --binaries DIR.";
}

Lines hints_for(const Analysis& analysis, const Lines& printed) {
  const auto any_has = [&](std::string_view part) {
    return std::any_of(printed.begin(), printed.end(), [&](const std::string& line) {
      return line.find(part) != line.npos && !trimmed(line).starts_with("... and ");
    });
  };
  Lines lines;
  if (any_has(ellipsis)) {
    lines = wrap("Long names are shortened. --format json and --format html have them whole.",
                 analysis.style);
  }
  if (const std::string hint = missing_lines_hint(analysis); !hint.empty() && any_has("+0x")) {
    append(lines, wrap(hint, analysis.style));
  }
  return lines;
}

}  // namespace cutrace
