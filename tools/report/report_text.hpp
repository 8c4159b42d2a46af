#pragma once

#include <string>
#include <vector>

#include "tools/common/job.hpp"

namespace cutrace {

std::vector<std::string> report_table_names();

// With neither `tables` nor `calls`, the whole report; else only those parts, and whole.
std::string report_text(const Analysis& analysis, const std::vector<std::string>& tables,
                        const std::vector<std::string>& calls);

// Several processes, side by side and added up. `whole` lifts the limits on rows.
std::string job_text(const Job& job, const Style& style, bool whole);

Lines memory_table(const MemoryTotals (&memory)[memory_kinds], const char* heading,
                   const Style& style);

}  // namespace cutrace
