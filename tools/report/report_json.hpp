#pragma once

#include <span>

#include "tools/common/job.hpp"
#include "tools/tables/table.hpp"

namespace cutrace {

// The process's own keys, and one for each of these tables.
Json process_json(const Analysis& analysis, std::span<const TableKind* const> tables = table_kinds);

// Several processes, added up. The first of them has that index in the report.
Json job_json(const Job& job, size_t first_index = 0);

// The processes' calls, and their GPU work, added up.
Table merged_calls(const Job& job, const View& view);
Table merged_work(const Job& job, const View& view);

}  // namespace cutrace
