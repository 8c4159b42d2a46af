// Launch and sync latency by the number of live allocations.
#include <cmath>

#include "analysis/live_table.hpp"
#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr MemoryKind counted_kinds[] = {MemoryKind::managed, MemoryKind::pinned};

struct KindRow : LiveRow {
  MemoryKind kind;
};

Table latency_by_count(const Capture& capture, std::span<const MemoryKind> kinds,
                       const View& view) {
  std::vector<KindRow> rows;
  for (const MemoryKind kind : kinds) {
    for (const LiveRow& row : live_table(capture, kind)) rows.push_back({row, kind});
  }
  const bool is_one_kind = kinds.size() == 1;
  TableOf table(rows, view);
  table.add({Type::text, "kind", is_one_kind ? "" : "kind", not_in_json},
            [](const KindRow& row) { return memory_kind_name(row.kind); });
  table.add({Type::count, "from"}, &LiveRow::from);
  table.add({Type::count, "to"}, &LiveRow::to);
  table.add(
      {Type::text, "", is_one_kind ? "live " + std::string(memory_kind_name(kinds[0])) : "live"},
      [](const LiveRow& row) {
        return format_count(row.from) + (row.to > row.from ? '-' + format_count(row.to) : "");
      });
  const auto add_latency = [&](const std::string& key, const char* heading,
                               CoarseHistogram LiveRow::*latency) {
    table.add({Type::count, key + "/count", heading},
              [&](const LiveRow& row) { return (row.*latency).total(); });
    table.add({Type::time, key + "/p50_ns", "p50"}, [&](const LiveRow& row) {
      return known_if((row.*latency).total() > 0, std::llround((row.*latency).median()));
    });
    table.add({Type::time, key + "/p99_ns", "p99"}, [&](const LiveRow& row) {
      return known_if((row.*latency).total() > 0, (row.*latency).quantile(0.99));
    });
  };
  add_latency("launch", "launches", &LiveRow::launches);
  add_latency("sync", "syncs", &LiveRow::syncs);
  table.is_notable = rows.size() > kinds.size();
  return table;
}

Table live_count_rows(const Analysis& analysis, const View& view) {
  return latency_by_count(analysis.capture, counted_kinds, view);
}

// Each kind has a table of its own, with its verdict under it.
Lines live_count_text(const Analysis& analysis, const View& view) {
  Lines lines;
  for (const MemoryKind& kind : counted_kinds) {
    const Table table = latency_by_count(analysis.capture, {&kind, 1}, view);
    if (view.whole ? table.rows.empty() : !table.is_notable) continue;
    if (!lines.empty()) lines.emplace_back();
    append(lines, table_text(table, "live-count", view));
    append(lines, count_verdict_lines(analysis, kind));
  }
  return lines;
}

Json slope_json(const std::optional<Slope>& slope) {
  if (!slope) return nullptr;
  return {{"slope_ns", slope->value}, {"low_ns", slope->low()}, {"high_ns", slope->high()}};
}

Json effect_json(const Analysis& analysis, const std::optional<CountEffect>& effect,
                 MemoryKind kind) {
  if (!effect) return nullptr;
  Json json{{"verdict", verdict_name(*effect)}};
  add_members(json, slope_json(effect->total));
  add_members(json, {{"from_count", effect->from},
                     {"to_count", effect->to},
                     {"from_ns", effect->from_ns},
                     {"to_ns", effect->to_ns},
                     {"launch", slope_json(effect->launch)},
                     {"sync", slope_json(effect->sync)},
                     {"kernel_time_removed", effect->kernel_time_removed},
                     {"summary", describe_count_effect(analysis, *effect, kind)}});
  return json;
}

Json live_count_json(const Analysis& analysis) {
  const auto of_kind = [&](MemoryKind kind, const std::optional<CountEffect>& effect) {
    return Json{
        {"rows", table_json(latency_by_count(analysis.capture, {&kind, 1}, {Format::json}))},
        {"effect", effect_json(analysis, effect, kind)}};
  };
  return {{"managed", of_kind(MemoryKind::managed, analysis.managed_effect)},
          {"pinned", of_kind(MemoryKind::pinned, analysis.pinned_effect)}};
}

}  // namespace

const TableKind live_count_table{.name = "live-count",
                                 .title = "Live count",
                                 .key = "live_count",
                                 .rows = live_count_rows,
                                 .if_empty = "No launches or syncs were recorded.",
                                 .is_of_whole_run = true,
                                 .text = live_count_text,
                                 .json = live_count_json};

}  // namespace cutrace
