// The wording of `managed-count`, which reports use even where it is no finding.
#pragma once

#include "verdict/analysis.hpp"

namespace cutrace {

// "effect", "no effect" or "unclear".
std::string_view verdict_name(const CountEffect& effect);

// The verdict with its figures, whether or not it makes a finding.
std::string describe_count_effect(const Analysis& analysis, const CountEffect& effect,
                                  MemoryKind kind);

// Of the first device that gave an answer.
std::optional<int> concurrent_managed_access(const Capture& capture);

}  // namespace cutrace
