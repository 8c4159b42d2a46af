// Provokes thread-contention.
#include <thread>

#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv, "Launches kernels on one thread while another pins a buffer for each batch.",
      "pin one buffer, and reuse it");
  constexpr unsigned rounds = 1000, batches = 40;
  constexpr size_t bytes = 8 * mebibyte;
  unsigned* done = new_step_counter();
  cudaStream_t stream = new_stream();
  std::vector<void*> pinned(fixed ? 1 : batches);

  const Elapsed elapsed;
  std::thread loader([&] {
    for (unsigned batch = 0; batch < batches; ++batch) {
      void*& buffer = pinned[batch % pinned.size()];
      if (buffer == nullptr) CHECK(cudaHostAlloc(&buffer, bytes, cudaHostAllocDefault));
      host_work(500 * microsecond);
    }
  });
  for (unsigned round = 0; round < rounds; ++round) {
    step<<<step_blocks, 1, 0, stream>>>(done, 200 * microsecond);  // the cause
    CHECK(cudaStreamSynchronize(stream));
  }
  loader.join();
  const int status = finish(elapsed, done, rounds);
  for (void* buffer : pinned) CHECK(cudaFreeHost(buffer));
  return status;
}
