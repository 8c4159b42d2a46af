// A kernel of a chosen length, for the workloads in which only its length matters.
#pragma once

#include "provoke.hpp"

// With fewer, `underfilled-gpu` would be a finding too.
constexpr unsigned step_blocks = 64;

// Runs for `ns` nanoseconds, and counts itself.
__global__ void step(unsigned* done, unsigned long ns) {
  const auto now = [] {
    unsigned long time = 0;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
    return time;
  };
  for (const unsigned long start = now(); now() - start < ns;) {
  }
  if (blockIdx.x == 0) atomicAdd(done, 1U);
}

namespace workload {

// Starts CUDA and loads the kernel, so that neither is in the time measured.
inline unsigned* new_step_counter() {
  unsigned* done = nullptr;
  CHECK(cudaMalloc(&done, sizeof *done));
  step<<<step_blocks, 1>>>(done, 0);
  CHECK(cudaMemset(done, 0, sizeof *done));
  CHECK(cudaDeviceSynchronize());
  return done;
}

inline int finish(const Elapsed& elapsed, const unsigned* done, unsigned expected) {
  CHECK(cudaDeviceSynchronize());
  elapsed.print();
  unsigned found = 0;
  CHECK(cudaMemcpy(&found, done, sizeof found, cudaMemcpyDeviceToHost));
  if (found != expected) fail(std::to_string(found) + " steps ran, of " + std::to_string(expected));
  return 0;
}

}  // namespace workload
