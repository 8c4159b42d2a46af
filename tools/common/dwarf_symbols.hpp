#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/locator.hpp"

namespace cutrace {

// Reads functions and lines with libdw. A module is looked for by name in each of `folders`, and
// then where it ran from. Null in a build that has no libdw.
std::unique_ptr<Symbols> open_symbols(const std::vector<std::string>& folders);

}  // namespace cutrace
