// What nvcc declares for device code, so that clang-tidy can read .cu files as C++.
#pragma once

extern const uint3 threadIdx, blockIdx;  // NOLINT(readability-identifier-naming)
extern const dim3 blockDim, gridDim;     // NOLINT(readability-identifier-naming)

// Stands for kernel<<<configuration>>>.
template <typename Kernel, typename... Configuration>
Kernel launched(Kernel kernel, Configuration... configuration);

unsigned atomicAdd(unsigned* to, unsigned amount);
float atomicAdd(float* to, float amount);
float __shfl_down_sync(unsigned mask, float value, int lanes);
uint4 __ldca(const uint4* from);
uint4 __ldcg(const uint4* from);

template <typename Symbol>
cudaError_t cudaMemcpyFromSymbol(void* to, const Symbol& symbol, size_t bytes);
