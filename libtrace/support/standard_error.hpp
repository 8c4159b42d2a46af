#pragma once

#include <string_view>

namespace cutrace {

// Notes which file descriptor 2 is now. Only the first call counts.
void remember_standard_error();

// Writes to descriptor 2 if it is still that file, since a program that closed it may have been
// given the number for its own data. Never raises SIGPIPE or SIGXFSZ.
void write_standard_error(std::string_view text);

}  // namespace cutrace
