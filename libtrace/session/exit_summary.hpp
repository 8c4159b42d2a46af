#pragma once

#include "record/recorder.hpp"

namespace cutrace {

// Writes the summary to standard error, from the capture's aggregates in memory.
void print_exit_summary(Recorder& process);

}  // namespace cutrace
