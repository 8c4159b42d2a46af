#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.hpp"

namespace cutrace {

std::string process_json(const Analysis& analysis);

// The whole document, from each process's part.
std::string report_json(const std::vector<std::string>& processes);

}  // namespace cutrace
