// Plays a script again, with no tracer and with a fix. docs/reference/gains.md has the method.
#pragma once

#include "analysis/script.hpp"

namespace cutrace {

// A Fix, for each kind of one script.
struct Changes {
  std::vector<double> removed{};
  std::vector<bool> unblocked{};
  uint64_t from_ns = UINT64_MAX;  // nothing changes before this
};

// How long it then takes, in nanoseconds.
struct Played {
  double warm_up_ns = 0, all_ns = 0;
};
Played replay(const Script& script, const Fix& fix = {}, const Changes& changes = {});

}  // namespace cutrace
