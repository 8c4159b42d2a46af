// Live memory by kind: its totals, and its course over the run.
#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

struct KindSample : LiveSample {
  MemoryKind kind;
};

template <typename Get>
Json by_memory_kind(Get get) {
  Json json;
  for (const MemoryKind kind : all_memory_kinds) {
    json[std::string(memory_kind_name(kind))] = get(kind);
  }
  return json;
}

template <typename Samples>
void add_sample_columns(TableOf<Samples>& table) {
  table.add({Type::time, "from_ns"}, &LiveSample::from_ns);
  table.add({Type::count, "live"}, &LiveSample::count);
  table.add({Type::bytes, "live_bytes"}, &LiveSample::bytes);
}

// A row for each part of the run, with the kinds side by side.
Table peaks_for_people(const Analysis& analysis, const View& view) {
  const LiveMemory live(analysis.capture, analysis.timeline, view.whole ? 16 : 4);
  std::map<MemoryKind, std::vector<LiveSample>> by_kind;
  for (const MemoryKind kind : all_memory_kinds) {
    if (auto samples = live.of(kind); !samples.empty()) by_kind[kind] = std::move(samples);
  }
  if (by_kind.empty()) return {};
  const std::vector<LiveSample>& parts = by_kind.begin()->second;
  TableOf table(parts, view);
  table.add({Type::time, "", "peak live, from"}, &LiveSample::from_ns);
  for (const auto& entry : by_kind) {
    const auto during = [&](const LiveSample& part) { return entry.second[&part - parts.data()]; };
    table.add({Type::count, "", std::string(memory_kind_name(entry.first))},
              [&](const LiveSample& part) { return during(part).count; });
    table.add({Type::bytes, "", "size"},
              [&](const LiveSample& part) { return during(part).bytes; });
  }
  return table;
}

Table over_time_rows(const Analysis& analysis, const View& view) {
  if (view.is_for_people()) return peaks_for_people(analysis, view);
  const LiveMemory live(analysis.capture, analysis.timeline, samples_over_time);
  std::vector<KindSample> samples;
  for (const MemoryKind kind : all_memory_kinds) {
    for (const LiveSample& sample : live.of(kind)) samples.push_back({sample, kind});
  }
  TableOf table(samples, view);
  table.add({Type::text, "kind"}, [](const KindSample& row) { return memory_kind_name(row.kind); });
  add_sample_columns(table);
  return table;
}

Json over_time_json(const Analysis& analysis) {
  const LiveMemory live(analysis.capture, analysis.timeline, samples_over_time);
  return by_memory_kind([&](MemoryKind kind) { return samples_json(live.of(kind)); });
}

Table memory_rows(const Analysis& analysis, const View& view) {
  return memory_totals(analysis.capture.header.memory, "memory", view);
}

}  // namespace

Table memory_totals(const MemoryTotals (&memory)[memory_kinds], const char* heading,
                    const View& view) {
  TableOf table(memory, view);
  table.add({Type::text, "kind", heading, not_in_json}, [&](const MemoryTotals& totals) {
    return memory_kind_name(all_memory_kinds[&totals - memory]);
  });
  table.add({Type::count, "allocations", "allocations"}, &MemoryTotals::allocations);
  table.add({Type::count, "live", "live"}, &MemoryTotals::live);
  table.add({Type::count, "peak", "peak"}, &MemoryTotals::peak);
  table.add({Type::bytes, "live_bytes", "live size"}, &MemoryTotals::live_bytes);
  table.add({Type::bytes, "peak_bytes", "peak size"}, &MemoryTotals::peak_bytes);
  return table;
}

Json memory_json(const MemoryTotals (&memory)[memory_kinds]) {
  const Json rows = table_json(memory_totals(memory, "", {Format::json}));
  return by_memory_kind([&](MemoryKind kind) { return rows[static_cast<size_t>(kind)]; });
}

Json samples_json(const std::vector<LiveSample>& samples) {
  TableOf table(samples, {Format::json});
  add_sample_columns(table);
  return table_json(table);
}

const TableKind live_memory_table{
    .name = "memory",
    .title = "Memory",
    .key = "memory",
    .rows = memory_rows,
    .is_of_whole_run = true,
    .json = [](const Analysis& analysis) { return memory_json(analysis.capture.header.memory); }};

const TableKind memory_over_time_table{.name = "memory-over-time",
                                       .title = "Peak live memory over time",
                                       .key = "memory_over_time",
                                       .rows = over_time_rows,
                                       .if_empty = "No allocations were recorded.",
                                       .on_request = true,
                                       .is_of_whole_run = true,
                                       .json = over_time_json};

}  // namespace cutrace
