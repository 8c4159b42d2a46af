// A function for each format of `cutrace export`. Each returns whether it had anything to write.
#pragma once

#include <functional>

#include "tools/common/inputs.hpp"
#include "tools/common/job.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/export/stack_profile.hpp"

namespace cutrace {

bool write_perfetto(Inputs& inputs, Output& output);
bool write_sqlite(Inputs& inputs, Output& output);
bool write_prometheus(Inputs& inputs, Output& output);
bool write_accel_sim(Inputs& inputs, Output& output);

bool write_pprof(Inputs& inputs, const Measures& wanted, Output& output);
bool write_folded(Inputs& inputs, const Measures& wanted, Output& output);
inline constexpr char nothing_to_weigh[] = "no GPU time or live memory of that kind was recorded";

// "train (job 4242.0, rank 3, pid 4121 on node1)"
std::string process_title(const Capture& capture);

// For `cutrace report --format csv`.
inline constexpr std::string_view nvtx_projection_name = "nvtx_gpu_proj_sum";
bool write_nvtx_projection(Inputs& inputs, Output& output);

// One process's events, on the time line that all of an export's share.
struct ExportedProcess {
  const Capture& capture;
  Source& source;
  const Timeline& timeline;  // as much as --from and --to ask for
  uint32_t pid;              // its own, unless an earlier process had that too
  uint64_t late_ns;          // how long after the first process it began

  uint64_t time(uint64_t capture_ns) const { return late_ns + capture.elapsed_ns(capture_ns); }
  std::string title() const { return process_title(capture); }
};

// Warns of each capture that has lost events. Returns how many could be read.
size_t each_exported(Inputs& inputs, const std::function<void(const ExportedProcess&)>& visit);

}  // namespace cutrace
