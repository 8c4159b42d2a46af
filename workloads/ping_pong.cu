// Provokes ping-pong.
#include "increment.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Updates a managed array on the GPU and on the host by turns.",
                 "do both updates on the GPU, for one trip each way");
  constexpr size_t bytes = 8 * mebibyte, count = bytes / sizeof(int);
  constexpr int rounds = 20;
  check_managed_budget(bytes, false);
  int* data = nullptr;
  CHECK(cudaMallocManaged(&data, bytes));  // the cause
  std::fill_n(data, count, 0);

  const Elapsed elapsed;
  if (fixed) CHECK(prefetch(data, bytes));
  for (int round = 0; round < rounds; ++round) {
    increment<<<count / block_size, block_size>>>(data);
    if (fixed) increment<<<count / block_size, block_size>>>(data);
    CHECK(cudaDeviceSynchronize());
    if (!fixed) std::for_each(data, data + count, [](int& value) { ++value; });
  }
  check_all(data, count, 2 * rounds);
  elapsed.print();
  CHECK(cudaFree(data));
  return 0;
}
