// Provokes thread-contention.
#include <thread>

#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Launches kernels on one thread while another pins host memory.",
                 "pin it before the launches begin");
  constexpr unsigned rounds = 2000, buffers = 40;
  constexpr size_t bytes = 8 * mebibyte;
  unsigned* done = new_step_counter();
  cudaStream_t stream = new_stream();
  std::vector<void*> pinned(buffers);
  std::thread loader([&] {
    for (void*& buffer : pinned) {
      CHECK(cudaHostAlloc(&buffer, bytes, cudaHostAllocDefault));
      host_work(500 * microsecond);
    }
  });
  if (fixed) loader.join();

  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    step<<<1, 1, 0, stream>>>(done, 30 * microsecond);  // the cause
    CHECK(cudaStreamSynchronize(stream));
  }
  const int status = finish(elapsed, done, rounds);
  if (!fixed) loader.join();
  for (void* buffer : pinned) CHECK(cudaFreeHost(buffer));
  return status;
}
