// Built twice, to the same code from different lines.
#include <cuda_runtime_api.h>

extern "C" int allocate() {
  void* memory = nullptr;
#ifndef AGAIN
  return cudaMalloc(&memory, 1) != cudaSuccess;  // once
#else
  return cudaMalloc(&memory, 2) != cudaSuccess;  // again
#endif
}
