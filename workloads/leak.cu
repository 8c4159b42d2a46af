// Provokes leak.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Allocates a buffer in every round, and never frees one.",
                 "keep a cache of 64 buffers, which is still alive at exit");
  constexpr unsigned rounds = 200;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  std::vector<void*> cache(fixed ? 64 : 0);
  for (void*& entry : cache) CHECK(cudaMalloc(&entry, mebibyte));
  for (unsigned round = 0; round < rounds; ++round) {
    void* buffer = fixed ? cache[round % cache.size()] : nullptr;
    if (!fixed) CHECK(cudaMalloc(&buffer, mebibyte));  // the cause
    CHECK(cudaMemsetAsync(buffer, 0, mebibyte));
    step<<<step_blocks, 1>>>(done, millisecond);
    CHECK(cudaDeviceSynchronize());
  }
  return finish(elapsed, done, rounds);
}
