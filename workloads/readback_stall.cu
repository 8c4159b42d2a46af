// Provokes readback-stall.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(argc, argv, "Reads a counter back after every kernel.",
                                "read it back after every hundredth");
  constexpr unsigned rounds = 800;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  for (unsigned round = 1; round <= rounds; ++round) {
    host_work(40 * microsecond);
    step<<<step_blocks, 1>>>(done, 50 * microsecond);
    if (fixed && round % 100 != 0) continue;
    if (fixed) CHECK(cudaDeviceSynchronize());
    unsigned so_far = 0;
    CHECK(cudaMemcpy(&so_far, done, sizeof so_far, cudaMemcpyDeviceToHost));  // the cause
    if (so_far != round) fail("the counter is wrong");
  }
  return finish(elapsed, done, rounds);
}
