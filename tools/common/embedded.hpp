#pragma once

#include <string_view>

namespace cutrace {

// The text of a file that tools/meson.build has built into the command, by its name alone.
std::string_view embedded(std::string_view name);

}  // namespace cutrace
