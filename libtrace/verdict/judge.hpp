#pragma once

#include "findings/detection.hpp"

namespace cutrace {

// Runs every finder, and keeps what is significant and not yet claimed. Longest first.
std::vector<Detection> judge_run(const Facts& facts);

// Whether it is about code that was mostly loaded before the first step.
bool is_in_warm_up(const Facts& facts, const Detection& found);

}  // namespace cutrace
