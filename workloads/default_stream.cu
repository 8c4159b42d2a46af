// Provokes default-stream.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv, "Launches into the legacy default stream beside an independent stream.",
      "make that stream non-blocking");
  constexpr unsigned rounds = 50;
  unsigned* done = new_step_counter();
  cudaStream_t other = new_stream(fixed ? cudaStreamNonBlocking : cudaStreamDefault);
  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    step<<<step_blocks, 1>>>(done, millisecond);  // the cause
    step<<<step_blocks, 1, 0, other>>>(done, millisecond);
    CHECK(cudaDeviceSynchronize());
  }
  return finish(elapsed, done, 2 * rounds);
}
