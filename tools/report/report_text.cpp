#include "tools/report/report_text.hpp"

#include <algorithm>

#include "analysis/live_table.hpp"
#include "analysis/unfinished.hpp"
#include "tables/sections.hpp"
#include "tools/report/notices.hpp"
#include "tools/report/site_tables.hpp"

namespace cutrace {
namespace {

constexpr size_t default_call_details = 4;
constexpr size_t max_listed = 8;
constexpr size_t max_histogram_rows = 48;

class TextReport {
 public:
  TextReport(const Analysis& analysis, bool whole)
      : analysis_(analysis),
        capture_(analysis.capture),
        style_(analysis.style),
        whole_(whole),
        writer_{analysis, whole} {}

  Lines heading() const {
    Lines lines = title_lines(analysis_);
    const auto note = [&](const std::string& text) { append(lines, wrap(text, style_, 2)); };
    note(cut_to(capture_.command, 2 * style_.width) + " on " + cut_to(capture_.host, 64) + ", " +
         time(analysis_.totals.duration_ns) +
         (capture_.has_flag(flag_attached) ? " recorded" : " from its first CUDA call"));
    for (const Notice& notice : notices_of(analysis_)) note(notice.text);
    return lines;
  }

  Lines findings() const {
    Lines lines;
    for (const Finding& finding : analysis_.findings) {
      if (!lines.empty()) lines.emplace_back();
      append(lines, finding_lines(analysis_, finding));
      if (whole_) append(lines, callers(finding.site.stack));
      append(lines, graph_members(capture_.work(finding.culprit)));
    }
    return lines.empty() ? Lines{"No findings."} : lines;
  }

  Lines unfinished() const {
    Rows rows{{"not known to have finished", "launches", "oldest's age", "thread", "launched at"}};
    for (const UnfinishedLaunches& group : unfinished_launches(analysis_)) {
      rows.push_back({std::string(capture_.work(group.work).name), format_count(group.count),
                      time(age_of(capture_, group.oldest_ns)), std::to_string(group.tid),
                      cut_to(analysis_.locator.at(group.where.stack).text, style_.width / 5)});
    }
    if (rows.size() == 1) return writer_.nothing("No launch is pending, as far as is known.");
    return writer_.limited(std::move(rows), "unfinished", PartWriter::max_rows,
                           writer_.work_names());
  }

  template <Lines (*Part)(const PartWriter&)>
  Lines part() const {
    return Part(writer_);
  }

  Lines calls() const {
    std::vector<const Operation*> operations;
    for (const Operation& operation : analysis_.operations) operations.push_back(&operation);
    Lines lines = call_table(analysis_, operations, style_.width < 100);
    if (const std::string errors = error_sentence(analysis_); !errors.empty()) {
      append(lines, wrap(errors, style_));
    }
    return lines;
  }

  Lines kernels() const {
    const auto works =
        works_of(capture_, {WorkKind::kernel, WorkKind::graph, WorkKind::copy, WorkKind::memset});
    if (works.empty()) return writer_.nothing("No GPU work was recorded.");
    Rows rows{{"GPU work", "count", "total", "min", "mean", "max"}};
    for (const Work* work : works) {
      rows.push_back({std::string(work->name), format_count(work->count), time(work->total_ns),
                      time(work->min_ns), time(work->total_ns / work->count), time(work->max_ns)});
    }
    return writer_.limited(std::move(rows), "kernels", PartWriter::max_rows, writer_.work_names());
  }

  Lines memory() const { return memory_table(capture_.header.memory, "memory", style_); }

  Lines live_count() const {
    Lines lines;
    for (const MemoryKind kind : {MemoryKind::managed, MemoryKind::pinned}) {
      const std::vector<LiveRow> live = live_table(capture_, kind);
      if (live.size() < (whole_ ? 1U : 2U)) continue;
      Rows rows{{"live " + std::string(memory_kind_name(kind)), "launches", "p50", "p99", "syncs",
                 "p50", "p99"}};
      for (const LiveRow& row : live) {
        rows.push_back(
            {format_count(row.from) + (row.to > row.from ? '-' + format_count(row.to) : "")});
        for (const CoarseHistogram* latency : {&row.launches, &row.syncs}) {
          const bool any = latency->total() > 0;
          rows.back().insert(rows.back().end(), {format_count(latency->total()),
                                                 any ? time(std::round(latency->median())) : "-",
                                                 any ? time(latency->quantile(0.99)) : "-"});
        }
      }
      if (!lines.empty()) lines.emplace_back();
      append(lines, writer_.limited(std::move(rows), "live-count"));
      append(lines, count_verdict_lines(analysis_, kind));
    }
    return lines.empty() ? writer_.nothing("No launches or syncs were recorded.") : lines;
  }

  Lines call_detail(const Operation& operation) const {
    Lines lines = histogram_lines(operation, style_, max_histogram_rows);
    lines.emplace_back();
    append(lines, slowest(operation));
    append(lines, slowest_sites(operation));
    const auto culprits = ranked_culprits(operation.figures);
    if (culprits.size() < 2) return lines;
    Rows rows{{"waited for", "calls", "time"}};
    for (size_t i = 0; i < std::min(culprits.size(), max_listed); ++i) {
      const auto& [work, culprit] = culprits[i];
      rows.push_back({std::string(capture_.work(work).name), format_count(culprit.calls),
                      time(culprit.time_ns)});
    }
    lines.emplace_back();
    append(lines, table(std::move(rows), style_, 0, writer_.work_names()));
    return lines;
  }

 private:
  template <typename Number>
  std::string time(Number ns) const {
    return format_duration(ns, style_);
  }

  Lines callers(Ref stack) const {
    Lines lines;
    for (const Frame& frame : analysis_.locator.telling_frames(stack)) {
      if (lines.size() == max_listed) break;
      const std::string site = "    " + cut_to(frame.text(), 40);
      const size_t room = std::max<size_t>(minus(style_.width, columns_of(site) + 2), 16);
      lines.push_back(site +
                      (frame.function.empty() ? "" : "  " + shorten_name(frame.function, room)));
    }
    return lines;
  }

  Lines graph_members(const Work& graph) const {
    Lines lines;
    const size_t shown = whole_ ? graph.members.size() : std::min(graph.members.size(), max_listed);
    for (const GraphMember& member : std::span(graph.members).first(shown)) {
      lines.push_back("    " + format_count(member.nodes) + " x " +
                      analysis_.describe(member.kernel, style_.width - 16));
    }
    if (shown < graph.members.size()) {
      lines.push_back("    ... and " + format_count(graph.members.size() - shown) +
                      " more: --table findings");
    }
    return lines;
  }

  Lines slowest(const Operation& operation) const {
    Rows rows{{"slowest", "at", "size", "start-up", "tracer", "waiting", "own cost", "share",
               "waited for"}};
    auto details = slow_calls(capture_, operation);
    if (!whole_) details.resize(std::min<size_t>(details.size(), 4));
    for (const auto& [call, wait, own_ns] : details) {
      const bool waited = wait && wait->culprit != 0;
      const Stalls stalls = wait ? wait->stalls : Stalls{};
      const auto part_of = [&](uint64_t ns) { return ns > 0 ? time(ns) : ""; };
      rows.push_back({time(call.duration_ns), time(capture_.elapsed_ns(call.start_ns)),
                      call.bytes > 0 ? format_bytes(call.bytes) : "",
                      part_of(call.startup_ns + stalls.loading_ns()), part_of(stalls.tracer_ns),
                      part_of((waited ? wait->wait_ns : 0) + stalls.queue_ns),
                      own_ns ? time(*own_ns) : "",
                      waited ? format_share(wait->culprit_ns, call.duration_ns) : "",
                      waited ? std::string(capture_.work(wait->culprit).name) : ""});
    }
    // Columns that are empty throughout go; the names stay last.
    for (size_t column = rows.front().size() - 1; column-- > 2;) {
      if (std::any_of(rows.begin() + 1, rows.end(),
                      [&](auto& row) { return !row[column].empty(); }))
        continue;
      for (auto& row : rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
    }
    if (std::all_of(rows.begin() + 1, rows.end(), [](auto& row) { return row.back().empty(); })) {
      rows.front().back().clear();
    }
    const size_t names = rows.front().size() - 1;
    return table(std::move(rows), style_, names, writer_.work_names());
  }

  Lines slowest_sites(const Operation& operation) const {
    std::vector<const Location*> named;
    std::string text;
    for (const KeptCall& call : operation.figures.slowest) {
      const Location& location = analysis_.locator.at(where_of(capture_, call).stack);
      if (location.text.empty() || std::count(named.begin(), named.end(), &location) > 0) continue;
      text += (named.empty() ? "called at " : ", ") + printable(location.text) + " (up to " +
              time(call.duration_ns) + ')';
      named.push_back(&location);
    }
    return text.empty() ? Lines{} : wrap(text, style_);
  }

  const Analysis& analysis_;
  const Capture& capture_;
  Style style_;
  bool whole_;
  PartWriter writer_;
};

constexpr std::pair<const char*, Lines (TextReport::*)() const> parts[] = {
    {"findings", &TextReport::findings},
    {"unfinished", &TextReport::unfinished},
    {"time", &TextReport::part<time_part>},
    {"calls", &TextReport::calls},
    {"kernels", &TextReport::kernels},
    {"launches", &TextReport::part<launches_part>},
    {"counters", &TextReport::part<counters_part>},
    {"memory", &TextReport::memory},
    {"allocations", &TextReport::part<allocations_part>},
    {"paging", &TextReport::part<paging_part>},
    {"live-count", &TextReport::live_count},
    {"ranges", &TextReport::part<ranges_part>},
};

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

Lines memory_table(const MemoryTotals (&memory)[memory_kinds], const char* heading,
                   const Style& style) {
  Rows rows{{heading, "allocations", "live", "peak", "live size", "peak size"}};
  for (const MemoryKind kind : all_memory_kinds) {
    const MemoryTotals& totals = memory[static_cast<size_t>(kind)];
    rows.push_back({std::string(memory_kind_name(kind)), format_count(totals.allocations),
                    format_count(totals.live), format_count(totals.peak),
                    format_bytes(totals.live_bytes), format_bytes(totals.peak_bytes)});
  }
  return table(std::move(rows), style);
}

std::vector<std::string> report_table_names() {
  std::vector<std::string> names{"processes"};
  for (const auto& part : parts) names.emplace_back(part.first);
  return names;
}

std::string report_text(const Analysis& analysis, const std::vector<std::string>& tables,
                        const std::vector<std::string>& calls) {
  const bool chosen = !tables.empty() || !calls.empty();
  const TextReport report(analysis, chosen);
  Lines lines;
  const auto add = [&](const Lines& part) {
    if (!part.empty()) lines.emplace_back();
    append(lines, part);
  };
  for (const auto& [name, part] : parts) {
    const bool by_default =
        !analysis.capture.has_flag(flag_counters) || part == &TextReport::part<counters_part>;
    if (chosen ? has(tables, name) : by_default) add((report.*part)());
  }
  size_t details = 0;
  for (const Operation& operation : analysis.operations) {
    const bool asked_for =
        has(calls, "all") || std::any_of(calls.begin(), calls.end(),
                                         [&](auto& name) { return operation.is_called(name); });
    const bool worth_showing = operation.figures.count > 1 || operation.figures.blocked_calls > 0;
    if (chosen ? asked_for : worth_showing && ++details <= default_call_details) {
      add(report.call_detail(operation));
    }
  }
  add(hints_for(analysis, lines));
  return in_alphabet(joined(report.heading()) + joined(lines), analysis.style);
}

}  // namespace cutrace
