// The scenarios' kernels, for the doubles, to which a kernel is its mangled name.
#include "tests/programs/scenario.hpp"

// What nvcc 13 compiles <<<>>> to.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define CHEVRONS __cudaLaunchKernel_ptsz
#else
#define CHEVRONS __cudaLaunchKernel
#endif
extern "C" cudaError_t CHEVRONS(const void*, dim3, dim3, void**, size_t, cudaStream_t);

const void* kernel_address(Kernel kernel) {
  static const char* const renamed = std::getenv("DOUBLE_OTHER_KERNEL");
  if (kernel == Kernel::other && renamed != nullptr) return renamed;
  if (kernel == Kernel::stray) return "_Z5straym";
  return kernel == Kernel::spin ? "_Z4spinm" : kernel == Kernel::other ? "_Z5otherm" : "_Z4failm";
}

void launch(Kernel kernel, uint64_t ns, cudaStream_t stream) {
  void* parameters[] = {&ns};
  OK(CHEVRONS(kernel_address(kernel), {1, 1, 1}, {1, 1, 1}, parameters, 0, stream));
}

void touch_on_gpu(void* managed, size_t bytes, uint64_t ns) {
  void* parameters[] = {&ns, &managed, &bytes};
  OK(CHEVRONS("_Z5touchmPcm", {1, 1, 1}, {1, 1, 1}, parameters, 0, nullptr));
}

// The doubles' addresses point at nothing, and their managed memory starts on the host.
void place_on_host(void*, size_t) {}
