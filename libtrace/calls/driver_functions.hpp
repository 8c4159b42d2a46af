// The driver's functions that the tracer calls itself. Call them inside a TracerScope, holding no
// lock.
#pragma once

#include <cuda.h>

#include <atomic>

#include "support/dynamic_linker.hpp"

namespace cutrace::driver {

// Handles travel as integers, which is how the hooks hold them.
using Handle = uint64_t;

// CUdevResource, which headers before 12.4 lack, with room for what later drivers add.
struct SmResource {
  uint32_t type, internal[23], count, later[103];
};

// clang-format off
#define DRIVER_FUNCTIONS(X) \
  X(get_version, "cuDriverGetVersion", int*) \
  X(get_device_count, "cuDeviceGetCount", int*) \
  X(get_context, "cuCtxGetCurrent", Handle*) \
  X(set_context, "cuCtxSetCurrent", Handle) \
  X(get_device, "cuCtxGetDevice", int*) \
  X(get_primary_state, "cuDevicePrimaryCtxGetState", int, unsigned*, int*) \
  X(get_capturing, "cuStreamIsCapturing", Handle, CUstreamCaptureStatus*) \
  X(get_capture, "cuStreamGetCaptureInfo_v2", Handle, CUstreamCaptureStatus*, uint64_t*, Handle*, void*, void*) \
  X(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", CUstreamCaptureMode*) \
  X(get_green_context, "cuStreamGetGreenCtx", Handle, Handle*) \
  X(get_resource, "cuGreenCtxGetDevResource", Handle, SmResource*, int) \
  X(get_function_name, "cuFuncGetName", const char**, Handle) \
  X(get_kernel_name, "cuKernelGetName", const char**, Handle) \
  X(get_nodes, "cuGraphGetNodes", Handle, Handle*, size_t*) \
  X(get_node_type, "cuGraphNodeGetType", Handle, CUgraphNodeType*) \
  X(get_child, "cuGraphChildGraphNodeGetGraph", Handle, Handle*) \
  X(get_kernel_node, "cuGraphKernelNodeGetParams_v2", Handle, CUDA_KERNEL_NODE_PARAMS_v2*) \
  X(get_kernel_node_v1, "cuGraphKernelNodeGetParams", Handle, CUDA_KERNEL_NODE_PARAMS_v2*) \
  X(get_device_name, "cuDeviceGetName", char*, int, int) \
  X(get_uuid, "cuDeviceGetUuid_v2", uint32_t*, int) \
  X(get_bus_id, "cuDeviceGetPCIBusId", char*, int, int) \
  X(get_attribute, "cuDeviceGetAttribute", int*, CUdevice_attribute, int) \
  X(get_pointer_attributes, "cuPointerGetAttributes", unsigned, CUpointer_attribute*, void**, Handle) \
  X(get_memory, "cuMemGetInfo_v2", size_t*, size_t*) \
  X(get_pool, "cuDeviceGetMemPool", Handle*, int) \
  X(get_pool_attribute, "cuMemPoolGetAttribute", Handle, CUmemPool_attribute, uint64_t*) \
  X(get_context_id, "cuCtxGetId", Handle, uint64_t*) \
  X(get_stream_context, "cuStreamGetCtx", Handle, Handle*) \
  X(create_event, "cuEventCreate", Handle*, unsigned) \
  X(record_event, "cuEventRecord", Handle, Handle) \
  X(query_event, "cuEventQuery", Handle) \
  X(get_elapsed, "cuEventElapsedTime", float*, Handle, Handle)
// clang-format on

inline bool find_functions();

// A function of whichever driver the program has loaded.
template <typename... Args>
struct DriverFunction {
  CUresult result(Args... args) const {
    auto* function =
        find_functions() ? reinterpret_cast<CUresult (*)(Args...)>(address.load()) : nullptr;
    return function != nullptr ? function(args...) : CUDA_ERROR_NOT_SUPPORTED;
  }

  // Whether the driver has the function and it succeeded.
  bool operator()(Args... args) const { return result(args...) == CUDA_SUCCESS; }

  std::atomic<void*> address{nullptr};
};

#define DECLARE(name, symbol, ...) inline constinit DriverFunction<__VA_ARGS__> name;
DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE

// All at once, as CUDA starts. Later, a destructor that holds the dynamic linker's lock may be
// waiting for the thread that needs one.
inline bool find_functions() {
  static constinit std::atomic<bool> found{false};
  if (found.load(std::memory_order_acquire)) return true;
  void* driver = find_loaded_library("libcuda.so.1");
  if (driver == nullptr) return false;
#define FIND(name, symbol, ...) (name).address = find_symbol(driver, symbol);
  DRIVER_FUNCTIONS(FIND)
#undef FIND
  found = true;
  return true;
}

// In any mode but the relaxed one, a call that the driver thinks unsafe spoils a stream capture,
// even another thread's.
class RelaxedCapture {
 public:
  RelaxedCapture() : is_relaxed_(exchange_capture_mode(&mode_)) {}
  ~RelaxedCapture() {
    if (is_relaxed_) exchange_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

  explicit operator bool() const { return is_relaxed_; }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_relaxed_;
};

}  // namespace cutrace::driver
