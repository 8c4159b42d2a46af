// NVTX ranges. Their counts and totals cover the run; the rest comes from the timeline.
#include "analysis/range_times.hpp"
#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

struct TimedRangeRow : RangeRow {
  RangeTimes times;
};

std::vector<TimedRangeRow> timed_ranges(const Analysis& analysis) {
  std::map<std::pair<const char*, RangeStyle>, RangeTimes> by_text;
  for (auto& [key, times] : range_times(analysis)) {
    by_text[{analysis.capture.text(key.first).data(), key.second}] = std::move(times);
  }
  std::vector<TimedRangeRow> rows;
  for (const RangeRow& row : ranked_ranges(analysis.capture)) {
    rows.push_back({row, std::move(by_text[{row.name.data(), row.style}])});
  }
  return rows;
}

std::optional<uint64_t> percentile(const std::vector<uint64_t>& sorted, size_t percent) {
  if (sorted.empty()) return std::nullopt;
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

Lines coverage_notes(const Analysis& analysis, const std::vector<TimedRangeRow>& rows) {
  uint64_t all = 0, held = 0;
  for (const TimedRangeRow& row : rows) {
    all += row.style != RangeStyle::mark ? row.count : 0;
    held += row.times.durations_ns.size();
  }
  const Capture& capture = analysis.capture;
  Lines notes;
  if (held < all && analysis.event_share() < 1) {
    notes.push_back(std::string(capture.has_gpu_records() ? "Percentiles, GPU busy and GPU idle"
                                                          : "Percentiles") +
                    " cover only the " + format_count(held) + " of " + format_count(all) +
                    " ranges that the timeline holds. Raise CUTRACE_MAX_SIZE for more.");
  }
  if (held > 0 && capture.has_gpu_records() && capture.gpu_records_end_ns()) {
    notes.emplace_back("GPU busy and GPU idle cover only the time in which GPU work was recorded.");
  }
  return notes;
}

Table range_rows(const Analysis& analysis, const View& view) {
  using Row = TimedRangeRow;
  const std::vector<Row> rows = timed_ranges(analysis);
  TableOf table(rows, view);
  const auto add_time = [&](const char* key, const char* heading, unsigned traits, auto get) {
    table.add({Type::time, key, heading, when_known | traits}, [&](const Row& row) {
      return known_if(!view.is_for_people() || row.style != RangeStyle::mark,
                      std::invoke(get, row));
    });
  };
  const auto add_percentile = [&](const char* key, const char* heading, unsigned traits,
                                  size_t percent) {
    table.add({Type::time, key, heading, when_known | not_in_csv | traits},
              [&](const Row& row) { return percentile(row.times.durations_ns, percent); });
  };
  const auto add_of_gpu = [&](Type type, const char* key, const char* heading, auto get) {
    table.add({type, key, heading, when_known | not_in_csv}, [&](const Row& row) {
      const bool known = analysis.capture.has_gpu_records() && !row.times.durations_ns.empty();
      return known ? std::optional<uint64_t>(std::invoke(get, row.times)) : std::nullopt;
    });
  };
  table.add({Type::prose, "name", "NVTX range"}, &Row::name);
  table.add({Type::text, "style", "style", when_wide},
            [](const Row& row) { return range_style_name(row.style); });
  table.add({Type::count, "count", "count"}, &Row::count);
  add_time("total_ns", "total", 0, &Row::total_ns);
  add_time("min_ns", "min", not_in_text, &Row::min_ns);
  add_time("", "mean", not_in_text,
           [](const Row& row) { return row.total_ns / std::max<uint64_t>(row.count, 1); });
  add_percentile("p50_ns", "p50", 0, 50);
  add_percentile("p90_ns", "", 0, 90);
  add_percentile("p99_ns", "p99", when_wide, 99);
  add_time("max_ns", "max", 0, &Row::max_ns);
  add_of_gpu(Type::time, "gpu_ns", "GPU busy", &RangeTimes::gpu_ns);
  add_of_gpu(Type::time, "idle_ns", "GPU idle", &RangeTimes::idle_ns);
  add_of_gpu(Type::count, "gpu_runs", "", &RangeTimes::gpu_runs);
  add_of_gpu(Type::time, "gpu_p50_ns", "",
             [](const RangeTimes& times) { return percentile(times.gpu_times_ns, 50); });
  add_of_gpu(Type::time, "gpu_p99_ns", "",
             [](const RangeTimes& times) { return percentile(times.gpu_times_ns, 99); });
  table.add({Type::count, "timeline_count", "", not_in_csv}, [](const Row& row) {
    return known_if(row.style != RangeStyle::mark, row.times.durations_ns.size());
  });
  table.notes = coverage_notes(analysis, rows);
  table.brief_rows = 10;
  return table;
}

}  // namespace

const TableKind ranges_table{.name = "ranges",
                             .title = "NVTX ranges",
                             .key = "ranges",
                             .rows = range_rows,
                             .if_empty = "No NVTX ranges or marks were recorded."};

}  // namespace cutrace
