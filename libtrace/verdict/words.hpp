#pragma once

#include "verdict/analysis.hpp"

namespace cutrace {

// Gives it its summary and its advice.
Finding in_words(const Analysis& analysis, Detection found);

}  // namespace cutrace
