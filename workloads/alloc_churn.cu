// Provokes alloc-churn.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Allocates and frees a buffer in every round.", "allocate it once");
  constexpr unsigned rounds = 200;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  void* scratch = nullptr;
  for (unsigned round = 1; round <= rounds; ++round) {
    if (scratch == nullptr) CHECK(cudaMalloc(&scratch, 8 * mebibyte));  // the cause
    CHECK(cudaMemsetAsync(scratch, 0, 8 * mebibyte));
    step<<<step_blocks, 1>>>(done, 200 * microsecond);
    CHECK(cudaDeviceSynchronize());
    if (fixed && round < rounds) continue;
    CHECK(cudaFree(scratch));
    scratch = nullptr;
  }
  return finish(elapsed, done, rounds);
}
