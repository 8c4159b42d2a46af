#pragma once

#include "findings/detection.hpp"

namespace cutrace {

// Runs every finder, and keeps what is significant and not yet claimed. Longest first.
std::vector<Detection> judge_run(const Facts& facts);

}  // namespace cutrace
