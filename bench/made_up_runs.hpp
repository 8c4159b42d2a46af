// Programs that never ran, to give the reports something large to read. Each goes straight to the
// recorder, and stops just before the ring would wrap.
#pragma once

#include "record/recorder.hpp"

namespace cutrace {

// In `full`: bursts of 100 launches from one line, each followed by a sync.
void make_up_bursts(Recorder& process);

// Steps of 2,000 launches on two threads and three streams, each from a deep Python stack of its
// own. It has NVTX ranges, samples, copies, read-backs and allocations.
void make_up_training(Recorder& process);
void make_up_light_training(Recorder& process);

}  // namespace cutrace
