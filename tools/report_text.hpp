#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.hpp"

namespace cutrace {

std::vector<std::string> report_table_names();

// With neither `tables` nor `calls`, the whole report; else only those parts, and whole.
std::string report_text(const Analysis& analysis, const std::vector<std::string>& tables,
                        const std::vector<std::string>& calls);

}  // namespace cutrace
