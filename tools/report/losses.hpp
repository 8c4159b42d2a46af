#pragma once

#include <vector>

#include "verdict/analysis.hpp"

namespace cutrace {

struct Loss {
  const char* key;  // in JSON
  const char* meaning;
  uint64_t count;
};

inline std::vector<Loss> losses_of(const Analysis& analysis) {
  const Losses& losses = analysis.capture.header.losses;
  return {
      {"calls", "calls not counted (raise CUTRACE_MAX_SIZE)", losses.calls},
      {"table_entries", "names and breakdowns lost because the capture was full",
       losses.table_entries},
      {"live_samples", "calls left out of the live-count table", losses.live_samples},
      {"gpu_dropped", "GPU records dropped", losses.gpu_dropped},
      {"gpu_invalid", "GPU records with impossible times", losses.gpu_invalid},
      {"launches_without_record", "launches with no GPU record",
       analysis.totals.launches_without_record},
      {"unattributed", "calls not checked for waiting", losses.unattributed},
      {"events_unwritten", "timeline events not written (totals include them)",
       losses.events_unwritten},
      {"events_overwritten", "timeline events overwritten (totals include them)",
       losses.events_overwritten},
  };
}

}  // namespace cutrace
