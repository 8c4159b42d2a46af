#include "analysis/allocations.hpp"
#include "tables/sections.hpp"
#include "tools/report/json_values.hpp"

namespace cutrace {
namespace {

constexpr size_t samples_over_time = 32;
constexpr size_t max_detailed_rows = 100;
constexpr size_t max_kernels_in_row = 8;

Json samples_json(const std::vector<LiveSample>& samples) {
  return array_of(samples, [](const LiveSample& sample) {
    return Json{{"from_ns", sample.from_ns}, {"live", sample.count}, {"live_bytes", sample.bytes}};
  });
}

Json time_json(const Analysis& analysis) {
  const TimeSplit& split = analysis.split;
  const uint64_t busy_ns = split.gpu_busy_ns.value_or(0);
  return {
      {"total_ns", split.total_ns},
      {"startup_ns", split.startup_ns},
      {"waiting_ns", split.waiting_ns},
      {"copying_ns", split.copying_ns},
      {"allocating_ns", split.allocating_ns},
      {"launching_ns", split.launching_ns},
      {"other_ns", split.other_ns},
      {"tracer_ns", split.tracer_ns},
      {"recording_ns", known_if(analysis.capture.recording_ns > 0, analysis.capture.recording_ns)},
      {"span_ns", split.span_ns},
      {"gpu_busy_ns", or_null(split.gpu_busy_ns)},
      {"gpu_idle_ns", known_if(split.gpu_busy_ns.has_value(), split.gpu_span_ns - busy_ns)}};
}

Json allocations_json(const Analysis& analysis, const LiveMemory& live) {
  size_t rows = 0;
  return array_of(allocation_rows(analysis), [&](const AllocationRow& row) {
    const std::vector<uint64_t>& ages = row.ages_ns;
    const auto age = [&](size_t index) { return ages.empty() ? Json(nullptr) : Json(ages[index]); };
    Json json = where_json(analysis, row.where);
    add_members(json, {{"call", analysis.capture.call_name(row.call)},
                       {"kind", memory_kind_name(row.kind)},
                       {"allocations", row.allocations},
                       {"live", row.live},
                       {"live_bytes", row.live_bytes},
                       {"listed", ages.size()},
                       {"min_age_ns", age(0)},
                       {"median_age_ns", age(ages.size() / 2)},
                       {"max_age_ns", age(ages.size() - 1)},
                       {"over_time",
                        ++rows > max_detailed_rows ? nullptr : samples_json(live.of(row.sites))}});
    return json;
  });
}

Json paging_figures_json(Json json, const PagingFigures& figures) {
  add_members(json, {{"gpu_faults", figures.gpu_faults},
                     {"cpu_faults", figures.cpu_faults},
                     {"fault_ns", figures.fault_ns},
                     {"to_device_bytes", figures.to_device_bytes},
                     {"to_device_ns", figures.to_device_ns},
                     {"to_host_bytes", figures.to_host_bytes},
                     {"to_host_ns", figures.to_host_ns}});
  return json;
}

Json paging_json(const Analysis& analysis) {
  const std::string problem = paging_problem(analysis.capture);
  size_t rows = 0;
  const auto row_json = [&](const PagingRow& row) {
    Json json = paging_figures_json(where_json(analysis, row.where()), row.figures);
    json["touched_bytes"] = row.figures.touched_bytes;
    json["turns"] = row.figures.turns;
    auto kernels = row.kernels();
    kernels.resize(std::min(kernels.size(), ++rows > max_detailed_rows ? 0 : max_kernels_in_row));
    json["kernels"] = array_of(kernels, [&](Ref work) {
      return paging_figures_json({{"name", work_name(analysis.capture, work)}},
                                 row.by_work.at(work));
    });
    return json;
  };
  return {{"recorded", problem.empty()},
          {"reason", or_null(std::string_view(problem))},
          {"allocations", array_of(paging_rows(analysis), row_json)}};
}

}  // namespace

Json where_json(const Analysis& analysis, const Where& where) {
  const Location& location = analysis.locator.at(where.stack);
  return {{"site", or_null(std::string_view(location.text))},
          {"function", or_null(std::string_view(location.frame.function).substr(0, 256))},
          {"range", or_null(analysis.capture.text(where.range))}};
}

Json stack_json(const Analysis& analysis, Ref stack) {
  return array_of(analysis.locator.frames(stack), [](const Frame& frame) {
    return Json{{"function", or_null(std::string_view(frame.function))},
                {"file", or_null(std::string_view(frame.file))},
                {"line", known_if(!frame.file.empty(), frame.line)},
                {"module", or_null(frame.module)},
                {"offset", known_if(!frame.module.empty(), frame.offset)}};
  });
}

Json site_tables_json(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  const LiveMemory live(capture, analysis.timeline, samples_over_time);
  Json over_time;
  for (const MemoryKind kind : all_memory_kinds) {
    over_time[std::string(memory_kind_name(kind))] = samples_json(live.of(kind));
  }
  const WindowState& window = capture.header.window;
  return {{"time", time_json(analysis)},
          {"window",
           known_if(window.description != 0, Json{{"limit", capture.text(window.description, 512)},
                                                  {"times_opened", window.times_opened}})},
          {"event_share", analysis.event_share()},
          {"allocations", allocations_json(analysis, live)},
          {"memory_over_time", over_time},
          {"paging", paging_json(analysis)},
          {"ranges", array_of(ranked_ranges(capture), [&](const RangeRow& row) {
             return Json{{"name", row.name},     {"style", range_style_name(row.style)},
                         {"count", row.count},   {"total_ns", row.total_ns},
                         {"min_ns", row.min_ns}, {"max_ns", row.max_ns}};
           })}};
}

}  // namespace cutrace
