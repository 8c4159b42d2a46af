// A capture on disk, gzipped or not. Its first bytes decide which, whatever its name.
#pragma once

#include <memory>

#include "read/source.hpp"

namespace cutrace {

// A gzipped one is unpacked into a file that has no name. Throws CaptureError.
std::unique_ptr<Source> open_capture(const std::string& path);

// Only its first bytes, at a cost that does not grow with its size. Throws CaptureError.
std::unique_ptr<Source> open_beginning(const std::string& path, size_t bytes);

}  // namespace cutrace
