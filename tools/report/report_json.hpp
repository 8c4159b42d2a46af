#pragma once

#include "tools/common/job.hpp"
#include "tools/report/json_values.hpp"

namespace cutrace {

Json process_json(const Analysis& analysis);

// Several processes, added up. The first of them has that index in the report.
Json job_json(const Job& job, size_t first_index = 0);

Json memory_json(const MemoryTotals (&memory)[memory_kinds]);

}  // namespace cutrace
