#pragma once

#include <string>

#include "format/layout.hpp"

namespace cutrace {

// "Not ready" is how a query answers, not a failure. Both APIs number it 600.
constexpr bool is_error(int result) { return result != 0 && result != 600; }

// From the toolkit's headers, since a static runtime's cudaGetErrorName cannot be reached.
std::string error_name(Api api, int code);

}  // namespace cutrace
