#pragma once

#include "calls/target.hpp"

namespace cutrace {

// Records the call, or acts on it, as its row says.
int forward(const Target& target, const Words& words);

// What does the same for that row in the least time.
CallRoute route_for(const CallRow& row);

}  // namespace cutrace
