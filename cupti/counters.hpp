// The use of CUPTI for `cutrace counters`. This header needs none of CUPTI's.
#pragma once

#include <string>

#include "settings/source_settings.hpp"

namespace cutrace {

class Recorder;

// Replays the chosen kernels under the GPU's counters from now on. Call it right after cuInit, in a
// TracerScope. Returns "", or the cause and the fix.
std::string start_counters(Recorder& process, const std::string& setting,
                           const CounterSettings& which);

// Leaves CUPTI as the program expects to find it.
void stop_counters();
void forget_counters_in_child();

}  // namespace cutrace
