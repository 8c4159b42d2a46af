// Provokes costly-query.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Asks for the GPU's clock rate in every round.", "ask once");
  constexpr unsigned rounds = 200;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  int khz = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    if (!fixed || round == 0) {
      CHECK(cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, 0));  // the cause
    }
    if (khz <= 0) fail("the GPU has no clock rate");
    step<<<step_blocks, 1>>>(done, 200 * microsecond);
    CHECK(cudaDeviceSynchronize());
  }
  return finish(elapsed, done, rounds);
}
