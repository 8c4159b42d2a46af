#pragma once

#include "format/writer.hpp"

namespace cutrace {

// Has the `cutrace` command look up the addresses that `asking` has no lines of, for no longer than
// CUTRACE_LINES_TIME, and adds what it found to `keeping`. They are one capture, or an attach's
// file and the capture that it is copied from. Without the command it does nothing.
void keep_lines(const CaptureWriter& asking, CaptureWriter& keeping);

}  // namespace cutrace
