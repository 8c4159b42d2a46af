// Sentences that a report gives whether or not there is a finding.
#pragma once

#include <string>

#include "analysis/count_effect.hpp"

namespace cutrace {

struct Analysis;

// "effect", "no effect" or "unclear".
std::string_view verdict_name(const CountEffect& effect);

// The verdict with its figures.
std::string describe_count_effect(const Analysis& analysis, const CountEffect& effect,
                                  MemoryKind kind);

// "one thread on a 132-SM GPU", or "4 blocks of 256 threads in a 32-SM green context".
std::string describe_fill(uint64_t blocks, uint64_t threads, uint64_t sms, bool in_green_context);

// Why the capture has no paging records, or "" if it has.
std::string paging_problem(const Capture& capture);

}  // namespace cutrace
