#include <set>

#include "tools/common/terminal.hpp"
#include "tools/export/exports.hpp"

namespace cutrace {
namespace {

struct ExportFormat {
  std::string_view name;
  bool (*write)(Inputs&, Output&);
  bool has_events;
  std::string_view endings[3];
  bool (*write_stacks)(Inputs&, const Measures&, Output&) = nullptr;  // in place of `write`
  bool has_one_unit = false;
};

constexpr ExportFormat export_formats[] = {
    {"perfetto", write_perfetto, true, {".json"}},
    {"sqlite", write_sqlite, true, {".sqlite", ".sqlite3", ".db"}},
    {"prometheus", write_prometheus, false, {".prom"}},
    {"accel-sim", write_accel_sim, false, {}},
    {"pprof", nullptr, true, {".pprof"}, write_pprof},
    {"folded", nullptr, true, {".folded"}, write_folded, true},
};

// By default, all that the format can hold together.
Measures measures_for(const ExportFormat& format, const std::vector<std::string>& names) {
  if (format.write_stacks == nullptr && !names.empty()) {
    throw UsageError("--measure is for the formats pprof and folded");
  }
  Measures wanted{};
  std::set<std::string_view> units;
  for (size_t i = 0; i < wanted.size(); ++i) {
    wanted[i] = names.empty() ? !format.has_one_unit || measures[i].unit == measures[0].unit
                              : std::ranges::count(names, measures[i].name) > 0;
    if (wanted[i]) units.insert(measures[i].unit == "bytes" ? measures[i].name : measures[i].unit);
  }
  if (format.has_one_unit && units.size() > 1) {
    throw UsageError("folded stacks have one weight, so only gpu and idle go together");
  }
  return wanted;
}

}  // namespace

std::vector<std::string> measure_names() {
  std::vector<std::string> names;
  for (const StackMeasure& measure : measures) names.emplace_back(measure.name);
  return names;
}

std::string process_title(const Capture& capture) {
  const auto rank = capture.rank();
  const std::string_view job = job_name(capture);
  return printable(capture.program) + " (" + (job.empty() ? "" : "job " + printable(job) + ", ") +
         (rank ? "rank " + std::to_string(*rank) + ", " : "") + "pid " +
         std::to_string(capture.header.pid) + " on " + printable(capture.host) + ')';
}

size_t each_exported(Inputs& inputs, const std::function<void(const ExportedProcess&)>& visit) {
  constexpr uint32_t past_real_pids = 1 << 22;
  std::set<uint32_t> pids;
  uint32_t spare_pid = past_real_pids;
  return inputs.each_capture([&](const Capture& capture, Source& source) {
    const Timeline timeline = inputs.timeline_of(capture, source);
    if (timeline.share < 1) {
      warn(capture.path + ": it holds the last " + format_share(timeline.share, 1.0) +
           " of the run's events; raise CUTRACE_MAX_SIZE for more");
    }
    const uint32_t pid = capture.header.pid;
    visit({capture, source, timeline,
           pid < past_real_pids && pids.insert(pid).second ? pid : ++spare_pid,
           minus(capture.header.start_unix_ns, inputs.origin_unix_ns())});
  });
}

std::vector<std::string> export_format_names() {
  std::vector<std::string> names;
  for (const ExportFormat& format : export_formats) names.emplace_back(format.name);
  return names;
}

std::string export_format_of(const std::string& ending) {
  for (const ExportFormat& format : export_formats) {
    for (const std::string_view own : format.endings) {
      if (!own.empty() && own == ending) return std::string(format.name);
    }
  }
  return {};
}

int export_captures(const ExportOptions& options) {
  const std::string name =
      options.format.empty() ? export_format_of(ending_of(options.output)) : options.format;
  if (name.empty()) {
    throw UsageError(
        "--format is required, unless -o names a .json, .sqlite, .prom, .pprof or .folded file");
  }
  const ExportFormat& format =
      *std::find_if(std::begin(export_formats), std::end(export_formats),
                    [&](const ExportFormat& known) { return known.name == name; });
  if (!format.has_events && !(options.input.from.empty() && options.input.to.empty())) {
    throw UsageError("--from and --to choose events, and " + name + " has only totals");
  }
  const Measures wanted = measures_for(format, options.measures);
  Inputs inputs(options.input);
  if (inputs.size() == 0) return inputs.finish();
  Output output(options.output);
  if (format.write != nullptr ? format.write(inputs, output)
                              : format.write_stacks(inputs, wanted, output)) {
    output.commit();
  }
  return inputs.finish();
}

}  // namespace cutrace
