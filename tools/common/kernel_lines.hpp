// The samples of `cutrace lines`, by kernel and line.
#pragma once

#include "model/capture.hpp"

namespace cutrace {

struct KernelLine {
  Ref work = 0;
  std::string_view file;  // empty if it has no line
  uint64_t line = 0;      // or else the instruction's offset
  StallCounts by_reason{};
  uint64_t samples = 0, kernel_samples = 0;

  // "solver.cu:41", or "+0x1a0".
  std::string site() const;
  size_t top_reason() const;
};

// The kernel with the most samples comes first, and within a kernel the line with the most.
std::vector<KernelLine> kernel_lines(const Capture& capture);

// The lines of source files. A file that has changed since the run has none.
class SourceFiles {
 public:
  explicit SourceFiles(const Capture& capture) : capture_(capture) {}

  // Counted from 1. Null if it cannot be had.
  const std::string* line(std::string_view file, uint64_t number);

 private:
  std::vector<std::string> read(const std::string& path) const;

  const Capture& capture_;
  std::map<std::string_view, std::vector<std::string>> files_;
};

}  // namespace cutrace
