// The verdict on a program that has no fault.
#pragma once

#include <string>
#include <string_view>

namespace cutrace {

struct Analysis;

struct Health {
  // "faulty" if a finding says what to fix. Else "gpu" or "input", for a healthy program and what
  // limits it. Else "unknown".
  std::string_view id = "unknown";
  std::string sentence{};  // empty for "faulty"
};

Health health_of(const Analysis& analysis);

}  // namespace cutrace
