#pragma once

#include "tools/common/job.hpp"
#include "tools/report/json_values.hpp"

namespace cutrace {

Json process_json(const Analysis& analysis);

// Several processes, added up.
Json job_json(const Job& job);

Json memory_json(const MemoryTotals (&memory)[memory_kinds]);

}  // namespace cutrace
