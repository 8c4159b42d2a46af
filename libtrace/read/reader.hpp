#pragma once

#include <string>

#include "model/capture.hpp"
#include "read/source.hpp"

namespace cutrace {

// Reads the aggregates and tables, but no events, so the cost does not grow with the run's length.
// A damaged capture gives what can be read, with `problems` saying so; one that is of no use at all
// throws CaptureError.
Capture read_capture(Source& source);
Capture read_capture_file(const std::string& path);

}  // namespace cutrace
