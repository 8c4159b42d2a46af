// Provokes queue-full.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv, "Launches 4,000 kernels at once, meaning to work on the host meanwhile.",
      "do the same work in 400 launches");
  const unsigned launches = fixed ? 400 : 4000;
  unsigned* done = new_step_counter();
  const Elapsed elapsed;
  for (unsigned i = 0; i < launches; ++i) {
    step<<<step_blocks, 1>>>(done, 200 * millisecond / launches);  // the cause
  }
  host_work(200 * millisecond);
  return finish(elapsed, done, launches);
}
