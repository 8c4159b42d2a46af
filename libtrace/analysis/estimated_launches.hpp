#pragma once

#include "analysis/facts.hpp"
#include "analysis/launches.hpp"

namespace cutrace {

// As `underfilled_launches`, in `light`: a row for each kernel that used a sliver of the GPU every
// time that the probe timed it. Its count and time are of the whole run.
std::vector<LaunchRow> likely_underfilled_launches(const Facts& facts);

}  // namespace cutrace
