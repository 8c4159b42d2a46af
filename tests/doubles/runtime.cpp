// The runtime's double. Like the real one, it loads the driver at its first call, takes its entry
// points from cuGetProcAddress, and shows CUPTI that call only once cuInit is over.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <mutex>
#include <utility>

#include "tests/doubles/tools.hpp"

using namespace doubles;

namespace {

int (*get_proc_address)(const char*, void**, int, uint64_t, void*) = nullptr;
Tools* tools = nullptr;
std::once_flag once;
int start_result = cudaErrorInsufficientDriver;
std::atomic<int> calls_served{0};
thread_local int last_error = 0;
thread_local int chosen_device = 0;
thread_local bool has_context = false;
thread_local CUcontext retained[max_devices] = {};
std::atomic<bool> is_used[max_devices] = {true};

void* entry_point(const char* name, bool per_thread) {
  void* function = nullptr;
  get_proc_address(name, &function, 11040, per_thread ? 2 : 0, nullptr);
  return function;
}

template <typename... Args>
int call(void* function, Args... args) {
  return reinterpret_cast<int (*)(Args...)>(function)(args...);
}

#define DRIVER_AS(per_thread, name, ...)                      \
  [&] {                                                       \
    static void* const entry = entry_point(name, per_thread); \
    return call(entry __VA_OPT__(, ) __VA_ARGS__);            \
  }()
#define DRIVER(name, ...) DRIVER_AS(false, #name __VA_OPT__(, ) __VA_ARGS__)

void* release_context = nullptr;

[[gnu::destructor]] void tear_down() {
  for (int device = 0; release_context != nullptr && device < max_devices; ++device) {
    if (is_used[device]) call(release_context, device);
  }
}

void start() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return;
  const bool is_old = setting("DOUBLE_DRIVER_VERSION", 13000) < 12000;
  get_proc_address = reinterpret_cast<decltype(get_proc_address)>(
      dlsym(driver, is_old ? "cuGetProcAddress" : "cuGetProcAddress_v2"));
  tools = reinterpret_cast<Tools* (*)()>(dlsym(driver, "double_tools"))();
  start_result = DRIVER(cuInit, 0U);
  if (start_result != 0) return;
  release_context = entry_point("cuDevicePrimaryCtxRelease", false);
  int value = 0;
  const auto pause_at = [](int step) {
    if (setting("DOUBLE_START_PAUSE_AT") == step) usleep(80'000);
  };
  pause_at(1);
  DRIVER(cuModuleGetLoadingMode, &value);
  pause_at(2);
  DRIVER(cuDeviceGetCount, &value);
  pause_at(3);
  for (int attribute = 1; attribute < 20; ++attribute)
    DRIVER(cuDeviceGetAttribute, &value, attribute, 0);
}

int retain(int device) {
  if (device < 0 || device >= device_count()) return cudaErrorInvalidDevice;
  if (retained[device] != nullptr) return 0;
  is_used[device] = true;
  return DRIVER(cuDevicePrimaryCtxRetain, &retained[device], device);
}

int choose(int device) {
  if (const int error = retain(device)) return error;
  chosen_device = device;
  has_context = true;
  return DRIVER(cuCtxSetCurrent, retained[device]);
}

int use_context() { return has_context ? 0 : choose(chosen_device); }

int retain_both(int first, int second) {
  const int error = retain(first);
  return error != 0 ? error : retain(second);
}

template <typename Body>
cudaError_t serve(const char* name, bool needs_context, Body&& body) {
  std::call_once(once, start);
  ++calls_served;
  ApiCall api{true, name, nullptr, start_result};
  if (start_result == 0) {
    tools->enter(api);
    api.result = needs_context ? use_context() : 0;
    if (api.result == 0) api.result = body();
    tools->leave(api);
  }
  if (api.result != 0 && api.result != cudaErrorNotReady) last_error = api.result;
  return static_cast<cudaError_t>(api.result);
}

#define SERVE(name, ...) serve(name, true, [&] { return __VA_ARGS__; })

}  // namespace

// CUDA 12's header renames this one; the double has both spellings.
#undef cudaGetDeviceProperties

#define LAUNCH(symbol, name, per_thread)                                                           \
  cudaError_t symbol(const void* f, dim3 grid, dim3 block, void** parameters, size_t shared,       \
                     cudaStream_t stream) {                                                        \
    return SERVE(                                                                                  \
        name, DRIVER_AS(per_thread, "cuLaunchKernel", f, grid.x, grid.y, grid.z, block.x, block.y, \
                        block.z, static_cast<unsigned>(shared), stream, parameters, nullptr));     \
  }

// The double tells the two default streams apart only for launches and syncs.
#define ALSO_AS(suffix, name) decltype(name) name##suffix __attribute__((alias(#name)));

extern "C" {

int double_calls_served() { return calls_served; }

LAUNCH(cudaLaunchKernel, "cudaLaunchKernel_v7000", false)
LAUNCH(cudaLaunchKernel_ptsz, "cudaLaunchKernel_ptsz_v7000", true)
LAUNCH(__cudaLaunchKernel, "cudaLaunchKernel_v7000", false)
LAUNCH(__cudaLaunchKernel_ptsz, "cudaLaunchKernel_ptsz_v7000", true)

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return SERVE("cudaStreamSynchronize_v3020", DRIVER(cuStreamSynchronize, stream));
}
cudaError_t cudaStreamSynchronize_ptsz(cudaStream_t stream) {
  return SERVE("cudaStreamSynchronize_ptsz_v7000", DRIVER_AS(true, "cuStreamSynchronize", stream));
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* f,
                                void** parameters) {
  CUlaunchConfig driver_config{};
  driver_config.hStream = config->stream;
  driver_config.attrs = reinterpret_cast<CUlaunchAttribute*>(config->attrs);
  driver_config.numAttrs = config->numAttrs;
  return SERVE("cudaLaunchKernelExC_v11060",
               DRIVER(cuLaunchKernelEx, &driver_config, f, parameters, nullptr));
}
cudaError_t cudaLaunchCooperativeKernel(const void* f, dim3, dim3, void** parameters, size_t,
                                        cudaStream_t stream) {
  return SERVE("cudaLaunchCooperativeKernel_v9000",
               DRIVER(cuLaunchCooperativeKernel, f, 1, 1, 1, 1, 1, 1, 0, stream, parameters));
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return SERVE("cudaLaunchHostFunc_v10000", DRIVER(cuLaunchHostFunc, stream, function, data));
}
cudaError_t cudaGetLastError() { return static_cast<cudaError_t>(std::exchange(last_error, 0)); }
const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorInsufficientDriver ? "cudaErrorInsufficientDriver" : "another error";
}
cudaError_t cudaGetDeviceCount(int* count) {
  return serve("cudaGetDeviceCount_v3020", false, [&] { return DRIVER(cuDeviceGetCount, count); });
}
cudaError_t cudaGetDevice(int* device) {
  return SERVE("cudaGetDevice_v3020", DRIVER(cuCtxGetDevice, device));
}
cudaError_t cudaSetDevice(int device) {
  return serve("cudaSetDevice_v3020", false, [&] { return choose(device); });
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return serve("cudaDeviceCanAccessPeer_v4000", false,
               [&] { return DRIVER(cuDeviceCanAccessPeer, can, device, peer); });
}
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return serve("cudaDeviceEnablePeerAccess_v4000", true, [&] {
    const int error = retain(peer);
    return error != 0 ? error : DRIVER(cuCtxEnablePeerAccess, retained[peer], flags);
  });
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return SERVE("cudaGetDeviceProperties_v3020",
               DRIVER(cuDeviceGetName, properties->name, 255, device));
}
cudaError_t cudaDeviceSynchronize() {
  return SERVE("cudaDeviceSynchronize_v3020", DRIVER(cuCtxSynchronize));
}
cudaError_t cudaDeviceReset() {
  has_context = false;
  retained[chosen_device] = nullptr;
  return serve("cudaDeviceReset_v3020", false,
               [] { return DRIVER(cuDevicePrimaryCtxReset, chosen_device); });
}
cudaError_t cudaMallocManaged(void** out, size_t bytes, unsigned flags) {
  return SERVE("cudaMallocManaged_v6000", DRIVER(cuMemAllocManaged, out, bytes, flags));
}
cudaError_t cudaMalloc(void** out, size_t bytes) {
  return SERVE("cudaMalloc_v3020", bytes == 0 ? 0 : DRIVER(cuMemAlloc, out, bytes));
}
cudaError_t cudaMallocPitch(void** out, size_t* pitch, size_t width, size_t height) {
  return SERVE("cudaMallocPitch_v3020", DRIVER(cuMemAllocPitch, out, pitch, width, height, 4));
}
cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned flags) {
  return SERVE("cudaHostAlloc_v3020", DRIVER(cuMemHostAlloc, out, bytes, flags));
}
cudaError_t cudaHostRegister(void* address, size_t bytes, unsigned flags) {
  return SERVE("cudaHostRegister_v4000", DRIVER(cuMemHostRegister, address, bytes, flags));
}
cudaError_t cudaHostUnregister(void* address) {
  return SERVE("cudaHostUnregister_v4000", DRIVER(cuMemHostUnregister, address));
}
cudaError_t cudaFree(void* address) { return SERVE("cudaFree_v3020", DRIVER(cuMemFree, address)); }
cudaError_t cudaFreeHost(void* address) {
  return SERVE("cudaFreeHost_v3020", DRIVER(cuMemFreeHost, address));
}
cudaError_t cudaMallocAsync(void** out, size_t bytes, cudaStream_t stream) {
  return SERVE("cudaMallocAsync_v11020", DRIVER(cuMemAllocAsync, out, bytes, stream));
}
cudaError_t cudaMallocFromPoolAsync(void** out, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return SERVE("cudaMallocFromPoolAsync_v11020",
               DRIVER(cuMemAllocFromPoolAsync, out, bytes, pool, stream));
}
cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  return SERVE("cudaFreeAsync_v11020", DRIVER(cuMemFreeAsync, address, stream));
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return SERVE("cudaMemPoolCreate_v11020", DRIVER(cuMemPoolCreate, pool, properties));
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return SERVE("cudaMemcpy_v3020",
               kind == cudaMemcpyHostToDevice   ? DRIVER(cuMemcpyHtoD, to, from, bytes)
               : kind == cudaMemcpyDeviceToHost ? DRIVER(cuMemcpyDtoH, to, from, bytes)
                                                : DRIVER(cuMemcpy, to, from, bytes));
}
cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           size_t bytes) {
  return serve("cudaMemcpyPeer_v4000", true, [&] {
    if (const int error = retain_both(to_device, from_device)) return error;
    return DRIVER(cuMemcpyPeer, to, retained[to_device], from, retained[from_device], bytes);
  });
}
cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t bytes, cudaStream_t stream) {
  return serve("cudaMemcpyPeerAsync_v4000", true, [&] {
    if (const int error = retain_both(to_device, from_device)) return error;
    return DRIVER(cuMemcpyPeerAsync, to, retained[to_device], from, retained[from_device], bytes,
                  stream);
  });
}
#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes* attributes, size_t* indices,
                                 size_t kinds, cudaStream_t stream) {
  return SERVE("cudaMemcpyBatchAsync_v13000", DRIVER(cuMemcpyBatchAsync, to, from, sizes, count,
                                                     attributes, indices, kinds, stream));
}
ALSO_AS(_ptsz, cudaMemcpyBatchAsync)
#endif
cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc*, size_t, size_t,
                            unsigned) {
  return SERVE("cudaMallocArray_v3020", DRIVER(cuArray3DCreate, array, nullptr));
}
cudaError_t cudaFreeArray(cudaArray_t array) {
  return SERVE("cudaFreeArray_v3020", DRIVER(cuArrayDestroy, array));
}
cudaError_t cudaThreadSynchronize() {
  return SERVE("cudaThreadSynchronize_v3020", DRIVER(cuCtxSynchronize));
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return SERVE("cudaMemcpyAsync_v3020", kind == cudaMemcpyHostToDevice
                                            ? DRIVER(cuMemcpyHtoDAsync, to, from, bytes, stream)
                                            : DRIVER(cuMemcpyDtoHAsync, to, from, bytes, stream));
}
cudaError_t cudaProfilerStart() {
  return SERVE("cudaProfilerStart_v4000", DRIVER(cuProfilerStart));
}
cudaError_t cudaProfilerStop() { return SERVE("cudaProfilerStop_v4000", DRIVER(cuProfilerStop)); }
cudaError_t cudaMemset(void* address, int value, size_t bytes) {
  return SERVE("cudaMemset_v3020", DRIVER(cuMemsetD8, address, value, bytes));
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return SERVE("cudaStreamCreateWithFlags_v5000", DRIVER(cuStreamCreate, stream, flags));
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return SERVE("cudaStreamDestroy_v5050", DRIVER(cuStreamDestroy, stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return SERVE("cudaStreamQuery_v3020", DRIVER(cuStreamQuery, stream));
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return SERVE("cudaEventCreateWithFlags_v3020", DRIVER(cuEventCreate, event, flags));
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return SERVE("cudaEventDestroy_v3020", DRIVER(cuEventDestroy, event));
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return SERVE("cudaEventRecord_v3020", DRIVER(cuEventRecord, event, stream));
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return SERVE("cudaEventSynchronize_v3020", DRIVER(cuEventSynchronize, event));
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return SERVE("cudaStreamWaitEvent_v3020", DRIVER(cuStreamWaitEvent, stream, event, flags));
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return SERVE(
      "cudaDeviceGetAttribute_v5000",
      DRIVER(cuDeviceGetAttribute, value, static_cast<CUdevice_attribute>(attribute), device));
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return SERVE("cudaStreamBeginCapture_v10000", DRIVER(cuStreamBeginCapture, stream, mode));
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return SERVE("cudaStreamEndCapture_v10000", DRIVER(cuStreamEndCapture, stream, graph));
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return SERVE("cudaGraphInstantiate_v12000",
               DRIVER(cuGraphInstantiateWithFlags, executable, graph, flags));
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return SERVE("cudaGraphLaunch_v10000", DRIVER(cuGraphLaunch, executable, stream));
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return SERVE("cudaGraphExecDestroy_v10000", DRIVER(cuGraphExecDestroy, executable));
}

ALSO_AS(_v2, cudaGetDeviceProperties)
ALSO_AS(_ptds, cudaMemcpy)
ALSO_AS(_ptds, cudaMemset)
ALSO_AS(_ptsz, cudaEventRecord)
ALSO_AS(_ptsz, cudaFreeAsync)
ALSO_AS(_ptsz, cudaGraphLaunch)
ALSO_AS(_ptsz, cudaLaunchCooperativeKernel)
ALSO_AS(_ptsz, cudaLaunchHostFunc)
ALSO_AS(_ptsz, cudaLaunchKernelExC)
ALSO_AS(_ptsz, cudaMallocAsync)
ALSO_AS(_ptsz, cudaMallocFromPoolAsync)
ALSO_AS(_ptsz, cudaMemcpyAsync)
ALSO_AS(_ptsz, cudaStreamBeginCapture)
ALSO_AS(_ptsz, cudaStreamEndCapture)
ALSO_AS(_ptsz, cudaStreamQuery)
ALSO_AS(_ptsz, cudaStreamWaitEvent)
}
