// Provokes page-faults.
#include "increment.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed =
      read_fixed(argc, argv, "Runs a kernel over managed memory that the host has just filled.",
                 "prefetch it first");
  constexpr size_t bytes = 64 * mebibyte, count = bytes / sizeof(int);
  check_managed_budget(bytes, false);
  int* data = nullptr;
  CHECK(cudaMallocManaged(&data, bytes));  // the cause
  std::fill_n(data, count, 1);

  const Elapsed elapsed;
  if (fixed) CHECK(prefetch(data, bytes));
  increment<<<count / block_size, block_size>>>(data);
  CHECK(cudaDeviceSynchronize());
  elapsed.print();
  check_all(data, count, 2);
  CHECK(cudaFree(data));
  return 0;
}
