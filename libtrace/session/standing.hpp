// What a program is told that records a stretch of itself. python/cutrace/_library.py mirrors it.
#pragma once

#include <string_view>

#include "format/control.hpp"

namespace cutrace {

struct Standing {
  AttachState state;  // the whole run's is `recording` in full mode, and otherwise `none`
  AttachStop stop;
  uint64_t elapsed_ns;   // since the first CUDA call
  uint64_t complete_ns;  // on that clock: all GPU work from before then has been recorded
  char path[4096];       // of the capture, or with none, of the folder for captures
  char reason[1024];     // why it failed, or stopped early

  template <size_t Size>
  static void set(char (&field)[Size], std::string_view text) {
    field[text.copy(field, Size - 1)] = '\0';
  }
};

}  // namespace cutrace
