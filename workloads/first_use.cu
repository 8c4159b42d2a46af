// Provokes first-use, beyond CUDA's start-up.
#include "provoke.hpp"

__global__ void mix_from_ptx(unsigned* value);
__global__ void mix_compiled(unsigned* value);

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv, "Launches a kernel that was built to PTX alone, with an empty JIT cache.",
      "launch the one that was built to machine code");
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  unsigned* value = nullptr;
  CHECK(cudaMalloc(&value, sizeof *value));
  CHECK(cudaMemset(value, 0, sizeof *value));
  const auto mix = fixed ? mix_compiled : mix_from_ptx;
  constexpr unsigned rounds = 10;

  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    mix<<<1, 1>>>(value);  // the cause
    CHECK(cudaDeviceSynchronize());
  }
  elapsed.print();
  unsigned found = 0;
  CHECK(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost));
  unsigned expected = 0;
  for (unsigned i = 0; i < 500 * rounds; ++i) expected = (expected ^ expected >> 7) * 31 + i % 500;
  if (found != expected) fail("the kernel left a wrong value");
  return 0;
}
