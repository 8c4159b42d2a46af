// Provokes launch-blocking.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv,
      "Runs with CUDA_LAUNCH_BLOCKING=1, meaning to work on the host beside each kernel.",
      "unset the variable");
  if (fixed) {
    unsetenv("CUDA_LAUNCH_BLOCKING");
  } else {
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  }
  constexpr unsigned rounds = 100;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    step<<<step_blocks, 1>>>(done, 500 * microsecond);  // the cause
    host_work(500 * microsecond);
  }
  return finish(elapsed, done, rounds);
}
