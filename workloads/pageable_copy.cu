// Provokes pageable-copy.
#include "provoke.hpp"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Copies from pageable memory, meaning to work on the host meanwhile.",
                 "copy from pinned memory");
  constexpr size_t bytes = 32 * mebibyte;
  void* device = nullptr;
  CHECK(cudaMalloc(&device, bytes));
  std::vector<char> pageable(fixed ? 0 : bytes);
  char* host = pageable.data();
  if (fixed) CHECK(cudaMallocHost(&host, bytes));
  std::fill_n(host, bytes, 7);
  cudaStream_t stream = new_stream();

  const Elapsed elapsed;
  for (int round = 0; round < 30; ++round) {
    CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream));  // the cause
    host_work(500 * microsecond);
    CHECK(cudaStreamSynchronize(stream));
  }
  elapsed.print();
  char last = 0;
  CHECK(cudaMemcpy(&last, static_cast<char*>(device) + bytes - 1, 1, cudaMemcpyDeviceToHost));
  if (last != 7) fail("the copy left a wrong value");
  return 0;
}
