// Turns a `full` capture from a real GPU into what `light` would have recorded of the same run. The
// GPU's records are the truth, from which the probe's events are worked out, and are then dropped.
//
// It is a double of the probe's dealings with the driver. The pace, the clock, the estimate and the
// finders are the product's. The calls keep the length that CUPTI gave them.
#pragma once

#include "model/timeline.hpp"

namespace cutrace {

void turn_into_light(Capture& capture, Timeline& timeline, uint32_t seed);

}  // namespace cutrace
