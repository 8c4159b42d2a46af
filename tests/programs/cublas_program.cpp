// A library that launches kernels through its own, statically linked runtime.
#include <cublas_v2.h>

#include "tests/programs/scenario.hpp"

SCENARIO(handle_in_a_loop) {
  for (int i = 0; i < 100; ++i) {
    cublasHandle_t handle = nullptr;
    OK(cublasCreate(&handle));
    OK(cublasDestroy(handle));
  }
}

SCENARIO(multiply) {
  constexpr int side = 256;
  std::vector<float> values(size_t{side} * side, 1);
  const size_t bytes = values.size() * sizeof(float);
  auto* ones = static_cast<float*>(device_memory(bytes));
  auto* product = static_cast<float*>(device_memory(bytes));
  OK(cudaMemcpy(ones, values.data(), bytes, cudaMemcpyHostToDevice));
  cublasHandle_t handle = nullptr;
  OK(cublasCreate(&handle));
  const float one = 1;
  const float zero = 0;
  for (int i = 0; i < 10; ++i) {
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, ones, side, ones, side,
                   &zero, product, side));
  }
  float sum = 0;
  OK(cublasSasum(handle, side, product, 1, &sum));
  OK(cublasDestroy(handle));
  std::printf("%.0f\n", static_cast<double>(sum));
}
