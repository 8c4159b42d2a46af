#include "tools/driver_check.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include "calls/driver_queries.hpp"
#include "calls/error_names.hpp"

namespace cutrace {
namespace {

void* load_driver() { return dlopen("libcuda.so.1", RTLD_NOW); }

template <typename... Args>
int call(void* driver, const char* symbol, Args... args) {
  auto* function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, symbol));
  return function != nullptr ? function(args...) : CUDA_ERROR_NOT_FOUND;
}

const char* fix_for(int error) {
  switch (error) {
    case CUDA_ERROR_NO_DEVICE:
      return "check nvidia-smi and CUDA_VISIBLE_DEVICES; start a container with its GPUs";
    case CUDA_ERROR_STUB_LIBRARY:
      return "take the toolkit's stubs folder out of LD_LIBRARY_PATH";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "libcuda and the kernel module differ; reboot, or reinstall the driver";
    default:
      return "check that nvidia-smi works, and that you may open /dev/nvidia*";
  }
}

}  // namespace

DriverCheck check_driver() {
  DriverCheck check;
  void* driver = load_driver();
  if (driver == nullptr) {
    check.problem = dlerror();
    check.fix = "install NVIDIA's driver; start a container with its GPUs";
    return check;
  }
  check.version = driver_version();
  int count = 0;
  int result = call(driver, "cuInit", 0U);
  if (result == CUDA_SUCCESS) result = call(driver, "cuDeviceGetCount", &count);
  if (result == CUDA_SUCCESS && count == 0) result = CUDA_ERROR_NO_DEVICE;
  if (result != CUDA_SUCCESS) {
    check.problem = "the driver answers " + error_name(Api::driver, result);
    check.fix = fix_for(result);
    return check;
  }
  for (int device = 0; device < count; ++device) {
    const DeviceFacts facts = device_facts(device);
    check.gpus.push_back(
        facts.name + ", compute capability " + std::to_string(facts.compute_major) + '.' +
        std::to_string(facts.compute_minor) + ", " + std::to_string(facts.multiprocessors) +
        " SMs, concurrentManagedAccess " + std::to_string(facts.concurrent_managed_access));
  }
  return check;
}

int touch_gpu() {
  constexpr size_t bytes = 4096;
  void* driver = load_driver();
  if (driver == nullptr) return CUDA_ERROR_NOT_FOUND;
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  int result = call(driver, "cuInit", 0U);
  if (result == 0) result = call(driver, "cuDevicePrimaryCtxRetain", &context, 0);
  if (result == 0) result = call(driver, "cuCtxSetCurrent", context);
  if (result == 0) result = call(driver, "cuMemAlloc_v2", &memory, bytes);
  if (result == 0)
    result = call(driver, "cuMemsetD8_v2", memory, static_cast<unsigned char>(1), bytes);
  if (result == 0) result = call(driver, "cuCtxSynchronize");
  if (result == 0) result = call(driver, "cuMemFree_v2", memory);
  return result;
}

}  // namespace cutrace
