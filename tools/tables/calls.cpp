// Each call's totals, and its slowest.
#include <algorithm>

#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

struct SlowRow : SlowCallDetail {
  std::string_view name;

  KeptWait kept_wait() const { return wait.value_or(KeptWait{}); }
  bool waited() const { return kept_wait().culprit != 0; }
};

std::vector<SlowRow> slowest_of(const Capture& capture, std::span<const Operation> operations) {
  std::vector<SlowRow> rows;
  for (const Operation& operation : operations) {
    for (const SlowCallDetail& detail : slow_calls(capture, operation)) {
      rows.push_back({detail, operation.name});
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](const SlowRow& a, const SlowRow& b) {
    return a.call.duration_ns > b.call.duration_ns;
  });
  return rows;
}

// Without `has_names`, they are all of one call, which the reader has been told.
Table slow_call_table(const Analysis& analysis, const std::vector<SlowRow>& rows, bool has_names,
                      const View& view) {
  const Capture& capture = analysis.capture;
  const unsigned detail = when_known | (has_names ? when_wide : 0U);
  const unsigned fine_detail = when_known | (has_names ? not_in_text : 0U);
  const auto if_any = [](uint64_t amount) { return known_if(amount > 0, amount); };
  const auto stall = [&](const SlowRow& row, uint64_t ns) {
    return known_if(row.wait && capture.has_flag(flag_had_stalls), ns);
  };
  TableOf table(rows, view);
  if (has_names) table.add({Type::text, "call", "call"}, &SlowRow::name);
  table.add({Type::time, "duration_ns", "slowest"},
            [](const SlowRow& row) { return row.call.duration_ns; });
  table.add({Type::time, "start_ns", "at"},
            [&](const SlowRow& row) { return capture.elapsed_ns(row.call.start_ns); });
  table.add({Type::id, "thread"}, [](const SlowRow& row) { return row.call.tid; });
  table.add({Type::bytes, "bytes", "size", fine_detail},
            [&](const SlowRow& row) { return if_any(row.call.bytes); });
  table.add({Type::time, "startup_ns"}, [](const SlowRow& row) { return row.call.startup_ns; });
  table.add({Type::time, "loading_ns"},
            [&](const SlowRow& row) { return stall(row, row.kept_wait().stalls.loading_ns()); });
  table.add({Type::time, "", "start-up", detail}, [&](const SlowRow& row) {
    return if_any(row.call.startup_ns + row.kept_wait().stalls.loading_ns());
  });
  table.add({Type::time, "tracer_ns"},
            [&](const SlowRow& row) { return stall(row, row.kept_wait().stalls.tracer_ns); });
  table.add({Type::time, "", "cutrace", fine_detail},
            [&](const SlowRow& row) { return if_any(row.kept_wait().stalls.tracer_ns); });
  table.add({Type::time, "wait_ns"}, [](const SlowRow& row) {
    return known_if(row.wait.has_value(), row.kept_wait().wait_ns);
  });
  table.add({Type::time, "queue_ns"},
            [&](const SlowRow& row) { return stall(row, row.kept_wait().stalls.queue_ns); });
  table.add({Type::time, "", "waiting", when_known}, [&](const SlowRow& row) {
    const KeptWait wait = row.kept_wait();
    return if_any((row.waited() ? wait.wait_ns : 0) + wait.stalls.queue_ns);
  });
  table.add({Type::time, "own_ns", "own cost", detail}, &SlowRow::own_ns);
  table.add({Type::time, "culprit_ns"},
            [](const SlowRow& row) { return known_if(row.waited(), row.kept_wait().culprit_ns); });
  table.add({Type::share, "", "share", fine_detail}, [](const SlowRow& row) {
    return known_if(row.waited(), share_of(row.kept_wait().culprit_ns, row.call.duration_ns));
  });
  table.add({Type::work, "culprit", "waited for", when_known | left_aligned},
            [&](const SlowRow& row) { return work_name(capture, row.kept_wait().culprit); });
  table.add_place(analysis, view.format == Format::page ? "called at" : "",
                  [&](const SlowRow& row) { return where_of(capture, row.call); });
  return table;
}

Table slowest_rows(const Analysis& analysis, const View& view) {
  return slow_call_table(analysis, slowest_of(analysis.capture, analysis.operations), true, view);
}

Table culprit_table(const Capture& capture, const Operation& operation, size_t most,
                    const View& view) {
  auto culprits = ranked_culprits(operation.figures);
  culprits.resize(std::min(culprits.size(), most));
  TableOf table(culprits, view);
  table.add({Type::work, "name", "waited for"},
            [&](auto& culprit) { return capture.work(culprit.first).name; });
  table.add({Type::count, "calls", "calls"}, [](auto& culprit) { return culprit.second.calls; });
  table.add({Type::time, "time_ns", "time"}, [](auto& culprit) { return culprit.second.time_ns; });
  return table;
}

Json histogram_json(const Histogram& histogram) {
  Json buckets = Json::array();
  for (size_t i = 0; i < Histogram::size; ++i) {
    if (histogram.counts[i] == 0) continue;
    buckets.push_back({{"from_ns", Histogram::from(i)},
                       {"to_ns", Histogram::from(i + 1)},
                       {"count", histogram.counts[i]}});
  }
  return buckets;
}

template <typename Pairs>
Json counts_json(const Pairs& pairs) {
  nlohmann::json counts = nlohmann::json::object();  // sorted, so that a look-up is not a search
  for (const auto& [name, count] : pairs) counts[std::string(name)] = count;
  return counts;
}

Table call_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  const auto figure = [](uint64_t CallFigures::*member) {
    return [member](const Operation& call) { return call.figures.*member; };
  };
  const auto quantile = [](double fraction) {
    return [fraction](const Operation& call) { return call.figures.quantile(fraction); };
  };
  TableOf table(analysis.operations, view);
  table.add({Type::text, "name", "call"}, &Operation::name);
  table.add({Type::text, "runtime_name"},
            [](const Operation& call) { return or_null(call.runtime_name); });
  table.add({Type::nested, "seen_as"},
            [](const Operation& call) { return counts_json(call.seen_as); });
  table.add({Type::count, "count", "count"}, figure(&CallFigures::count));
  table.add({Type::count, "errors", "errors", when_wide}, figure(&CallFigures::errors));
  table.add({Type::nested, "errors_by_name"},
            [](const Operation& call) { return counts_json(call.figures.errors_by_name); });
  table.add({Type::time, "total_ns", "total"}, figure(&CallFigures::total_ns));
  table.add({Type::time, "min_ns", "min", when_wide}, figure(&CallFigures::min_ns));
  table.add({Type::time, "p50_ns", "p50"}, quantile(0.5));
  table.add({Type::time, "p90_ns", "p90", when_wide}, quantile(0.9));
  table.add({Type::time, "p99_ns", "p99"}, quantile(0.99));
  table.add({Type::time, "max_ns", "max"}, figure(&CallFigures::max_ns));
  table.add({Type::time, "warm_max_ns", "", not_in_csv},
            [&](const Operation& call) { return warm_max(capture, call); });
  table.add({Type::time, "startup_ns"}, figure(&CallFigures::startup_ns));
  table.add({Type::time, "wait_ns"}, [&](const Operation& call) {
    return known_if(capture.has_gpu_records(), call.figures.wait_ns);
  });
  table.add({Type::share, "", "waiting", when_known}, [&](const Operation& call) {
    return known_if(capture.has_gpu_records(),
                    share_of(call.figures.wait_ns, call.figures.total_ns));
  });
  table.add({Type::nested, "waited_for"}, [&](const Operation& call) {
    return table_json(culprit_table(capture, call, SIZE_MAX, view));
  });
  table.add({Type::nested, "slowest"}, [&](const Operation& call) {
    return table_json(slow_call_table(analysis, slowest_of(capture, {&call, 1}), false, view));
  });
  table.add({Type::nested, "histogram"},
            [](const Operation& call) { return histogram_json(call.figures.histogram); });
  table.brief_rows = SIZE_MAX;
  if (std::string errors = error_sentence(analysis); !errors.empty()) {
    table.notes.push_back(std::move(errors));
  }
  return table;
}

Lines slowest_sites(const Analysis& analysis, const Operation& operation) {
  std::vector<const Location*> named;
  std::string text;
  for (const KeptCall& call : operation.figures.slowest) {
    const Location& location = analysis.locator.at(where_of(analysis.capture, call).stack);
    if (location.text.empty() || std::count(named.begin(), named.end(), &location) > 0) continue;
    text += (named.empty() ? "called at " : ", ") + printable(location.text) +
            (location.own != nullptr ? " from " + printable(location.own->text) : "") + " (up to " +
            analysis.time(call.duration_ns) + ')';
    named.push_back(&location);
  }
  return text.empty() ? Lines{} : wrap(text, analysis.style);
}

}  // namespace

Lines call_details(const Analysis& analysis, const Operation& operation, const View& view) {
  constexpr size_t max_histogram_rows = 48, brief_slowest = 4, max_culprits = 8;
  std::vector<SlowRow> slowest = slowest_of(analysis.capture, {&operation, 1});
  if (!view.whole) slowest.resize(std::min(slowest.size(), brief_slowest));
  Table slow = slow_call_table(analysis, slowest, false, view);
  // With no names to set left, an empty last column keeps the times on the right.
  if (std::none_of(slowest.begin(), slowest.end(), std::mem_fn(&SlowRow::waited))) {
    slow.columns.back() = {Type::text, "", "", left_aligned};
    for (std::vector<Json>& row : slow.rows) row.back() = "";
  }
  Lines lines = histogram_lines(operation, view.style, max_histogram_rows);
  lines.emplace_back();
  append(lines, table_text(slow, "slowest", view, &analysis.names));
  append(lines, slowest_sites(analysis, operation));
  const Table culprits = culprit_table(analysis.capture, operation, max_culprits, view);
  if (culprits.rows.size() < 2) return lines;
  lines.emplace_back();
  append(lines, table_text(culprits, "calls", view, &analysis.names));
  return lines;
}

const TableKind calls_table{.name = "calls",
                            .title = "Calls",
                            .key = "calls",
                            .rows = call_rows,
                            .if_empty = "No calls were recorded."};

const TableKind slowest_table{.name = "slowest",
                              .title = "Slowest calls",
                              .key = "",
                              .rows = slowest_rows,
                              .if_empty = "No calls were recorded.",
                              .on_request = true};

}  // namespace cutrace
