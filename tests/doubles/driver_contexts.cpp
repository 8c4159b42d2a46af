// The driver's double: contexts, and which of them is a thread's current one.
#include "tests/doubles/driver.hpp"

using namespace doubles;

namespace {

struct Primary {
  std::once_flag made;
  std::atomic<uint32_t> context{0};
  std::atomic<bool> active{false};
} primaries[max_devices];

// The contexts under the thread's current one.
thread_local std::array<uint32_t, 16> covered;
thread_local size_t covered_count = 0;

int push(uint32_t context) {
  covered.at(covered_count++) = std::exchange(current_context, context);
  return 0;
}

uint32_t pop() {
  return std::exchange(current_context, covered_count > 0 ? covered[--covered_count] : 0);
}

void tell_of_context(uint32_t context, bool is_made) {
  if (auto* notify = double_tools()->on_context.load()) notify(context, is_made);
}

int retain(CUcontext* context, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  Primary& primary = primaries[device];
  std::call_once(primary.made,
                 [&] { primary.context = gpu().new_context(static_cast<uint32_t>(device)); });
  if (!primary.active.exchange(true)) {
    usleep(30'000);
    tell_of_context(primary.context, true);
  }
  return answer(context, context_handle<CUcontext>(primary.context));
}

int create(CUcontext* context, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  usleep(30'000);
  push(gpu().new_context(static_cast<uint32_t>(device)));
  tell_of_context(current_context, true);
  return answer(context, context_handle<CUcontext>(current_context));
}

int destroy(uint32_t context) {
  wait_until(gpu().idle_time(context));
  tell_of_context(context, false);
  gpu().destroy_context(context);
  if (context == current_context) pop();
  usleep(5'000);
  return 0;
}

int destroy_primary(CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  destroy(primaries[device].context);
  primaries[device].active = false;
  return 0;
}

}  // namespace

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return traced("cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain_params{context, device},
                [&] { return retain(context, device); });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return traced("cuDevicePrimaryCtxRelease_v2", cuDevicePrimaryCtxRelease_v2_params{device},
                [&] { return destroy_primary(device); });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return traced("cuDevicePrimaryCtxReset_v2", cuDevicePrimaryCtxReset_v2_params{device},
                [&] { return destroy_primary(device); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* active) {
  return traced("cuDevicePrimaryCtxGetState", [&] {
    return is_device(device) ? answer(active, primaries[device].active ? 1 : 0)
                             : CUDA_ERROR_INVALID_DEVICE;
  });
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* extra, unsigned flags,
                        CUdevice device) {
  return traced("cuCtxCreate_v4", cuCtxCreate_v4_params{context, extra, flags, device},
                [&] { return create(context, device); });
}
#else
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return traced("cuCtxCreate_v2", cuCtxCreate_v2_params{context, flags, device},
                [&] { return create(context, device); });
}
#endif

CUresult cuCtxDestroy_v2(CUcontext context) {
  return traced("cuCtxDestroy_v2", cuCtxDestroy_v2_params{context},
                [&] { return destroy(context_id(context)); });
}

CUresult cuCtxDetach(CUcontext context) {
  return traced("cuCtxDetach", [&] { return destroy(context_id(context)); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return traced("cuCtxSetCurrent", cuCtxSetCurrent_params{context},
                [&] { return answer(&current_context, context_id(context)); });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return traced("cuCtxPushCurrent_v2", cuCtxPushCurrent_v2_params{context}, [&] {
    return gpu().device_of(context_id(context)) ? push(context_id(context))
                                                : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return traced("cuCtxPopCurrent_v2", cuCtxPopCurrent_v2_params{context}, [&] {
    if (current_context == 0) return CUDA_ERROR_INVALID_CONTEXT;
    const uint32_t popped = pop();
    if (context != nullptr) *context = context_handle<CUcontext>(popped);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return traced("cuCtxGetCurrent",
                [&] { return answer(context, context_handle<CUcontext>(current_context)); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return traced("cuCtxGetDevice", [&] {
    const auto found = gpu().device_of(current_context);
    return found ? answer(device, static_cast<CUdevice>(*found)) : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return traced("cuCtxEnablePeerAccess", cuCtxEnablePeerAccess_params{peer, flags},
                [] { return 0; });
}
}
