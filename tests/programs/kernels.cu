// The scenarios' kernels, for a real GPU.
#include <cassert>
#include <cstring>

#include "scenario.hpp"

__device__ static void run_for(uint64_t ns) {
  const auto now = [] {
    uint64_t time = 0;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
    return time;
  };
  for (const uint64_t start = now(); now() - start < ns;) {
  }
}

__global__ void spin(uint64_t ns) { run_for(ns); }
__global__ void other(uint64_t ns) { run_for(ns); }
__global__ void fail(uint64_t ns) { assert(ns == 1); }

__global__ void stray(uint64_t ns) {
  run_for(ns);
  if (ns != 1) *reinterpret_cast<volatile int*>(1024) = 0;
}

__global__ void touch(uint64_t ns, char* managed, size_t bytes) {
  for (size_t at = 0; at < bytes; at += 4096) ++managed[at];
  run_for(ns);
}

static auto function_of(Kernel kernel) {
  if (kernel == Kernel::stray) return stray;
  return kernel == Kernel::spin ? spin : kernel == Kernel::other ? other : fail;
}

const void* kernel_address(Kernel kernel) {
  return reinterpret_cast<const void*>(function_of(kernel));
}

void launch(Kernel kernel, uint64_t ns, cudaStream_t stream) {
  function_of(kernel)<<<1, 1, 0, stream>>>(ns);
  OK(cudaGetLastError());
}

void touch_on_gpu(void* managed, size_t bytes, uint64_t ns) {
  touch<<<1, 1>>>(ns, static_cast<char*>(managed), bytes);
  OK(cudaGetLastError());
}

void place_on_host(void* managed, size_t bytes) { std::memset(managed, 0, bytes); }
