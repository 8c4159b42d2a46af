// A job's findings: those of its processes added up, and those between its ranks.
#pragma once

#include "tools/common/json_values.hpp"
#include "tools/ranks/between_ranks.hpp"

namespace cutrace {

// Failures, a hang and a late rank.
Lines leading_finding_lines(const Job& job, const Style& style);
Lines other_finding_lines(const Job& job, const Style& style, size_t most);

// `first_index` is the place of the job's first process among all of the report's.
Json identity_json(const Job& job, size_t first_index, size_t process);
Json job_findings_json(const Job& job, size_t first_index);

}  // namespace cutrace
