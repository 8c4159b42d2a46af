#pragma once

#include "verdict/analysis.hpp"

namespace cutrace {

// Gives it its summary, its advice and its gain.
Finding in_words(const Analysis& analysis, Judged found);

}  // namespace cutrace
