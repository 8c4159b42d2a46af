// The keys are an interface, listed in docs/reference/json.md: a released one keeps its meaning.
#include "tools/report/report_json.hpp"

#include "summary/sections.hpp"
#include "tools/report/losses.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

Json part_json(const Capture& capture) {
  if (!capture.part) return nullptr;
  const RunPart& part = *capture.part;
  const bool has_time = !part.spans.empty();
  Json whole_run = Json::array();
  for (const TableKind* kind : table_kinds) {
    if (kind->is_of_whole_run) whole_run.push_back(kind->key);
  }
  return {{"from_ns", has_time ? Json(capture.elapsed_ns(part.spans.front().from_ns)) : Json()},
          {"until_ns", has_time ? Json(capture.elapsed_ns(part.spans.back().to_ns)) : Json()},
          {"span_ns", part.time_within()},
          {"range", or_null(part.range)},
          {"range_count", known_if(!part.range.empty(), part.ranges)},
          {"is_cut", part.is_cut},
          {"of_whole_run", std::move(whole_run)}};
}

}  // namespace

Json process_json(const Analysis& analysis, std::span<const TableKind* const> tables) {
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
      {"window", known_if(header.window.description != 0,
                          Json{{"limit", capture.text(header.window.description, 512)},
                               {"times_opened", header.window.times_opened}})},
      {"part", part_json(capture)},
      {"verdict", Json{{"id", analysis.health.id}, {"summary", or_null(analysis.health.sentence)}}},
      {"event_share", analysis.event_share()}};
  for (const TableKind* kind : tables) {
    if (kind->key.empty()) continue;
    add_members(process, {{kind->key, table_json(*kind, analysis)}});
  }
  return process;
}

}  // namespace cutrace
