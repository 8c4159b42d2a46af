#include "tools/common/gpus.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

struct TimePart {
  std::string id, label;
  uint64_t ns = 0;
  std::optional<double> share{};
  std::optional<int32_t> device{};
};

// The time inside calls, and then its parts.
std::vector<TimePart> host_parts(const TimeSplit& split) {
  std::vector<TimePart> parts{{"total", "host, inside CUDA calls", split.total_ns},
                              {"startup", "  start-up", split.startup_ns},
                              {"waiting", "  waiting for the GPU", split.waiting_ns},
                              {"copying", "  copying", split.copying_ns},
                              {"allocating", "  allocating", split.allocating_ns},
                              {"launching", "  launching", split.launching_ns},
                              {"other", "  other", split.other_ns},
                              {"tracer", "  cutrace", split.tracer_ns}};
  for (TimePart& part : parts) part.share = share_of(part.ns, split.total_ns);
  return parts;
}

std::vector<TimePart> time_parts(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  std::vector<TimePart> parts = host_parts(analysis.split);
  if (capture.recording_ns > 0) {
    parts.push_back({"recording", "cutrace, between calls", capture.recording_ns});
  }
  const uint64_t span_ns = analysis.split.gpu_span_ns;
  const bool several = used_several_gpus(capture);
  for (const auto& [ordinal, busy_ns] : busy_gpus(capture)) {
    const std::string gpu = several && ordinal ? "GPU " + std::to_string(*ordinal) : "GPU";
    const bool is_mixed = several && !ordinal;
    const std::string busy = is_mixed ? "any GPU busy" : gpu + " busy";
    // People get one figure for how idle a GPU is: the budget's, which leaves out start-up.
    if (analysis.budget && view.is_for_people()) {
      parts.push_back({"gpu_busy", busy, busy_ns, std::nullopt, ordinal});
      continue;
    }
    const uint64_t idle_ns = minus(span_ns, busy_ns);
    parts.push_back({"gpu_busy", busy, busy_ns, share_of(busy_ns, span_ns), ordinal});
    parts.push_back({"gpu_idle", is_mixed ? "all GPUs idle" : gpu + " idle", idle_ns,
                     share_of(idle_ns, span_ns), ordinal});
  }
  return parts;
}

Table time_rows(const Analysis& analysis, const View& view) {
  TableOf table(time_parts(analysis, view), view);
  table.add({Type::text, "part"}, &TimePart::id);
  table.add({Type::text, "", view.format == Format::page ? "part" : "where the time went"},
            &TimePart::label);
  table.add({Type::id, "device"}, &TimePart::device);
  table.add({Type::time, "time_ns", "time"}, &TimePart::ns);
  table.add({Type::share, "share", "share", when_known}, &TimePart::share);
  table.brief_rows = SIZE_MAX;
  if (analysis.capture.is_estimated()) {
    table.notes = {"Waiting outside syncs is inferred."};
  } else if (!analysis.capture.has_gpu_records()) {
    table.notes = {"Waiting outside syncs is inferred, and the GPU's time needs full mode."};
  }
  return table;
}

// Its busy time is that of any GPU. `devices` has each one's.
Json time_json(const Analysis& analysis) {
  const TimeSplit& split = analysis.split;
  Json json;
  for (const TimePart& part : host_parts(split)) json[part.id + "_ns"] = part.ns;
  json["recording_ns"] = known_if(analysis.capture.recording_ns > 0, analysis.capture.recording_ns);
  json["span_ns"] = split.span_ns;
  json["gpu_busy_ns"] = or_null(split.gpu_busy_ns);
  json["gpu_idle_ns"] =
      known_if(split.gpu_busy_ns.has_value(), split.gpu_span_ns - split.gpu_busy_ns.value_or(0));
  return json;
}

}  // namespace

const TableKind time_table{.name = "time",
                           .title = "Where the time went",
                           .key = "time",
                           .rows = time_rows,
                           .json = time_json};

}  // namespace cutrace
