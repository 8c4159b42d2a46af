#pragma once

#include <string>

#include "model/timeline.hpp"
#include "text/text.hpp"

namespace cutrace {

inline constexpr size_t summary_height = 24;

// The exit summary: the answer first, in at most `summary_height` lines.
std::string summary_text(const Capture& capture, const Timeline* timeline, const Style& style);

struct Analysis;
std::string summary_text(const Analysis& analysis);

}  // namespace cutrace
