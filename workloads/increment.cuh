// A managed array and a kernel that touches all of it, for the workloads about paging.
#pragma once

#include "provoke.hpp"

// Needs a thread for each element.
__global__ void increment(int* data) { ++data[size_t{blockIdx.x} * blockDim.x + threadIdx.x]; }

namespace workload {

constexpr unsigned block_size = 256;

inline void check_all(const int* data, size_t count, int expected) {
  if (std::count(data, data + count, expected) != static_cast<ptrdiff_t>(count)) {
    fail("the kernel left a wrong value");
  }
}

}  // namespace workload
