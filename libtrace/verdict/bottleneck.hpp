#pragma once

#include <string>

#include "model/capture.hpp"

namespace cutrace {

// One line on what limits a kernel, from its counters. docs/reference/kernels.md has the rule.
struct Bottleneck {
  std::string_view id;
  std::string sentence;
};
// `share_of_gpu` is the part of its SMs that the kernel's context has.
Bottleneck bottleneck_of(const CounterValues& values, double share_of_gpu = 1);
Bottleneck bottleneck_of(const Capture& capture, const CountersBlock& launch);

}  // namespace cutrace
