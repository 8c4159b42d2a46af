// The tensors in PyTorch's cache, added up by the line that made them.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

struct TensorRow {
  Where where;
  DeviceId device = no_device;
  uint64_t made = 0;
  LivePoint live{}, at_peak{};  // the peak is that of its GPU's cache
};

// By line and GPU, or by stack and GPU. Those that held most at the peak come first.
std::vector<TensorRow> tensor_rows(const Facts& facts);
std::vector<TensorRow> tensor_stacks(const Capture& capture);

// Whether an allocation with this stack only filled PyTorch's cache.
bool fills_tensor_cache(const Capture& capture, StackRef stack);

struct CacheSample {
  DeviceId device = no_device;
  uint64_t from_ns = 0;  // since the first CUDA call
  uint64_t allocated_bytes = 0, reserved_bytes = 0;
};

// The most in each of `count` equal parts of the time that each cache was in use.
std::vector<CacheSample> cache_over_time(const Capture& capture, size_t count);

}  // namespace cutrace
