#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/text.hpp"

namespace cutrace {

// A terminal's own width, within reason; 120 columns for a file or a pipe.
inline Style output_style(bool to_stdout = true) {
  winsize size{};
  const bool known = to_stdout && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return {locale_is_utf8(), known ? std::clamp<size_t>(size.ws_col, 60, 160) : 120};
}

}  // namespace cutrace
