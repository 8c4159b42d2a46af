// The keys are an interface, listed in docs/reference/json.md: a released one keeps its meaning.
#include "tools/report/report_json.hpp"

#include "summary/sections.hpp"
#include "tools/report/losses.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {

Json process_json(const Analysis& analysis, std::span<const TableKind* const> tables) {
  const Capture& capture = analysis.capture;
  const FileHeader& header = capture.header;
  Json losses;
  for (const Loss& loss : losses_of(analysis)) losses[loss.key] = loss.count;
  Json process{{"pid", header.pid},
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
               {"event_share", analysis.event_share()}};
  for (const TableKind* kind : tables) {
    if (kind->key.empty()) continue;
    add_members(process, {{kind->key, table_json(*kind, analysis)}});
  }
  return process;
}

}  // namespace cutrace
