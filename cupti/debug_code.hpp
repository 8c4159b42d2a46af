// Finds the kernels that were built for a debugger, as the driver loads them.
#pragma once

#include <mutex>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "format/writer.hpp"

namespace cutrace {

// The mangled names of a cubin's functions, if it was built with -G and so not optimised.
std::vector<std::string_view> debug_functions_in(std::string_view cubin);

// Safe from any thread.
class DebugCode {
 public:
  explicit DebugCode(CaptureWriter& writer) : writer_(writer) {}

  void module_loaded(std::string_view cubin);

 private:
  CaptureWriter& writer_;
  std::mutex mutex_;
  std::unordered_set<Ref> noted_;
};

}  // namespace cutrace
