// The keys are an interface: docs/json.md lists them, and a released one keeps its meaning.
#include "tools/report/report_json.hpp"

#include "analysis/live_table.hpp"
#include "analysis/unfinished.hpp"
#include "tables/sections.hpp"
#include "tools/report/json_values.hpp"
#include "tools/report/losses.hpp"

namespace cutrace {
namespace {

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

Json slow_call_json(const Analysis& analysis, const SlowCallDetail& detail) {
  const Capture& capture = analysis.capture;
  const KeptWait wait = detail.wait.value_or(KeptWait{});
  const bool has_stalls = detail.wait && capture.has_flag(flag_had_stalls);
  Json json{{"start_ns", capture.elapsed_ns(detail.call.start_ns)},
            {"duration_ns", detail.call.duration_ns},
            {"thread", detail.call.tid},
            {"bytes", known_if(detail.call.bytes > 0, detail.call.bytes)},
            {"startup_ns", detail.call.startup_ns},
            {"wait_ns", known_if(detail.wait.has_value(), wait.wait_ns)},
            {"own_ns", or_null(detail.own_ns)},
            {"culprit", work_name(capture, wait.culprit)},
            {"culprit_ns", known_if(wait.culprit != 0, wait.culprit_ns)},
            {"loading_ns", known_if(has_stalls, wait.stalls.loading_ns())},
            {"queue_ns", known_if(has_stalls, wait.stalls.queue_ns)},
            {"tracer_ns", known_if(has_stalls, wait.stalls.tracer_ns)}};
  add_members(json, where_json(analysis, where_of(capture, detail.call)));
  return json;
}

template <typename Pairs>
Json counts_json(const Pairs& pairs) {
  nlohmann::json counts = nlohmann::json::object();  // sorted, so that a look-up is not a search
  for (const auto& [name, count] : pairs) counts[std::string(name)] = count;
  return counts;
}

Json call_json(const Analysis& analysis, const Operation& operation) {
  const Capture& capture = analysis.capture;
  const CallFigures& figures = operation.figures;
  return {{"name", operation.name},
          {"runtime_name", or_null(operation.runtime_name)},
          {"seen_as", counts_json(operation.seen_as)},
          {"count", figures.count},
          {"errors", figures.errors},
          {"errors_by_name", counts_json(figures.errors_by_name)},
          {"total_ns", figures.total_ns},
          {"min_ns", figures.min_ns},
          {"p50_ns", figures.quantile(0.5)},
          {"p90_ns", figures.quantile(0.9)},
          {"p99_ns", figures.quantile(0.99)},
          {"max_ns", figures.max_ns},
          {"warm_max_ns", or_null(warm_max(capture, operation))},
          {"startup_ns", figures.startup_ns},
          {"wait_ns", known_if(capture.has_gpu_records(), figures.wait_ns)},
          {"waited_for", array_of(ranked_culprits(figures),
                                  [&](const auto& culprit) {
                                    return Json{{"name", capture.work(culprit.first).name},
                                                {"calls", culprit.second.calls},
                                                {"time_ns", culprit.second.time_ns}};
                                  })},
          {"slowest", array_of(slow_calls(capture, operation),
                               [&](const auto& slow) { return slow_call_json(analysis, slow); })},
          {"histogram", histogram_json(figures.histogram)}};
}

Json members_json(const Capture& capture, const Work& graph) {
  return array_of(graph.members, [&](const GraphMember& member) {
    return Json{{"name", capture.work(member.kernel).name}, {"nodes", member.nodes}};
  });
}

Json works_json(const Capture& capture, std::initializer_list<WorkKind> kinds) {
  return array_of(works_of(capture, kinds), [&](const Work* work) {
    Json json{{"name", work->name},
              {"count", work->count},
              {"total_ns", work->total_ns},
              {"min_ns", work->min_ns},
              {"max_ns", work->max_ns}};
    if (work->kind == WorkKind::kernel) {
      json["symbol"] = or_null(work->symbol);
    } else if (work->kind == WorkKind::graph) {
      json["kernels"] = members_json(capture, *work);
    } else {
      json["bytes"] = work->bytes;
    }
    return json;
  });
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

Json live_count_json(const Analysis& analysis, const std::optional<CountEffect>& effect,
                     MemoryKind kind) {
  const auto latency = [](const CoarseHistogram& histogram) {
    const uint64_t count = histogram.total();
    return Json{{"count", count},
                {"p50_ns", known_if(count > 0, std::llround(histogram.median()))},
                {"p99_ns", known_if(count > 0, histogram.quantile(0.99))}};
  };
  return {{"rows", array_of(live_table(analysis.capture, kind),
                            [&](const LiveRow& row) {
                              return Json{{"from", row.from},
                                          {"to", row.to},
                                          {"launch", latency(row.launches)},
                                          {"sync", latency(row.syncs)}};
                            })},
          {"effect", effect_json(analysis, effect, kind)}};
}

Json device_json(const Device& device) {
  const DeviceBlock& block = device.block;
  return {{"ordinal", block.ordinal},
          {"name", device.name},
          {"multiprocessors", known_if(block.multiprocessors >= 0, block.multiprocessors)},
          {"compute_capability",
           known_if(block.compute_major >= 0, std::to_string(block.compute_major) + '.' +
                                                  std::to_string(block.compute_minor))},
          {"concurrent_managed_access",
           known_if(block.concurrent_managed_access >= 0, block.concurrent_managed_access)}};
}

Json finding_json(const Analysis& analysis, const Finding& finding) {
  const Capture& capture = analysis.capture;
  Json json{{"id", finding.id},
            {"confidence", finding.measured ? "measured" : "likely"},
            {"call", finding.call},
            {"time_ns", finding.time_ns},
            {"culprit", finding.culprit != 0 ? work_name(capture, finding.culprit)
                                             : or_null(finding.other_culprit)},
            {"culprit_kernels", members_json(capture, capture.work(finding.culprit))}};
  add_members(json, where_json(analysis, finding.site));
  add_members(json, {{"summary", finding.summary},
                     {"advice", finding.advice},
                     {"is_startup", finding.is_startup},
                     {"covers", finding.from_events ? analysis.event_share() : 1},
                     {"related", array_of(finding.related,
                                          [&](const RelatedSite& related) {
                                            return Json{
                                                {"role", related.role},
                                                {"site", analysis.locator.at(related.stack).text}};
                                          })},
                     {"stack", stack_json(analysis, finding.site.stack)}});
  return json;
}

Json unfinished_json(const Analysis& analysis, const UnfinishedLaunches& group) {
  Json json{{"name", analysis.capture.work(group.work).name},
            {"count", group.count},
            {"thread", group.tid},
            {"start_ns", analysis.capture.elapsed_ns(group.oldest_ns)}};
  add_members(json, where_json(analysis, group.where));
  return json;
}

}  // namespace

Json memory_json(const MemoryTotals (&memory)[memory_kinds]) {
  Json json;
  for (const MemoryKind kind : all_memory_kinds) {
    const MemoryTotals& totals = memory[static_cast<size_t>(kind)];
    json[std::string(memory_kind_name(kind))] = {{"allocations", totals.allocations},
                                                 {"live", totals.live},
                                                 {"peak", totals.peak},
                                                 {"live_bytes", totals.live_bytes},
                                                 {"peak_bytes", totals.peak_bytes}};
  }
  return json;
}

Json process_json(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  const FileHeader& header = capture.header;
  Json losses;
  for (const Loss& loss : losses_of(analysis)) losses[loss.key] = loss.count;
  Json process{
      {"pid", header.pid},
      {"command", capture.command},
      {"host", or_null(capture.host)},
      {"job", or_null(job_name(capture))},
      {"rank", or_null(capture.rank())},
      {"local_rank", known_if(header.job.local_rank != 0, header.job.local_rank - 1)},
      {"file", capture.path},
      {"mode", mode_name(header.mode)},
      {"mode_reason", or_null(capture.mode_reason)},
      {"state", state_name(capture.state)},
      {"exit_status", or_null(capture.exit_status())},
      {"attached", capture.has_flag(flag_attached)},
      {"earlier_frees", header.earlier_frees},
      {"dropped", analysis.totals.dropped},
      {"losses", losses},
      {"problems", capture.problems},
      {"start_unix_ns", header.start_unix_ns},
      {"duration_ns", analysis.totals.duration_ns},
      {"startup_ns", analysis.totals.startup_ns},
      {"tracer_startup_ns", header.tracer_startup_ns},
      {"driver_version", known_if(header.driver_version != 0, header.driver_version)},
      {"cupti_version", known_if(header.cupti_version != 0, header.cupti_version)},
      {"devices", array_of(capture.devices, device_json)},
      {"findings",
       array_of(analysis.findings, [&](auto& found) { return finding_json(analysis, found); })},
      {"open_calls", array_of(capture.open_calls,
                              [&](const OpenCall& open) {
                                return Json{{"name", capture.call_name(open.call)},
                                            {"thread", open.tid},
                                            {"start_ns", capture.elapsed_ns(open.start_ns)},
                                            {"age_ns", known_if(capture.read_ns != 0,
                                                                age_of(capture, open.start_ns))}};
                              })},
      {"unfinished_launches",
       array_of(unfinished_launches(analysis),
                [&](auto& group) { return unfinished_json(analysis, group); })},
      {"calls",
       array_of(analysis.operations, [&](auto& call) { return call_json(analysis, call); })},
      {"kernels", works_json(capture, {WorkKind::kernel})},
      {"graphs", works_json(capture, {WorkKind::graph})},
      {"transfers", works_json(capture, {WorkKind::copy, WorkKind::memset})},
      {"memory", memory_json(header.memory)},
      {"live_count",
       {{"managed", live_count_json(analysis, analysis.managed_effect, MemoryKind::managed)},
        {"pinned", live_count_json(analysis, analysis.pinned_effect, MemoryKind::pinned)}}}};
  add_members(process, site_tables_json(analysis));
  add_members(process, kernel_tables_json(analysis));
  return process;
}

}  // namespace cutrace
