// The driver's double: allocations and copies. Its addresses point at nothing.
#include <cerrno>
#include <numeric>

#include "tests/doubles/driver.hpp"

using namespace doubles;

namespace {

#if CUDA_VERSION >= 13000
using BatchAttributes = CUmemcpyAttributes;
#else
using BatchAttributes = int;
#endif

std::atomic<uint64_t> last_handle{0x7000};

constexpr size_t gpu_bytes = size_t{80} << 30;

size_t free_bytes() {
  static const auto elsewhere = static_cast<size_t>(setting("DOUBLE_ELSEWHERE_BYTES", 500 << 20));
  return gpu_bytes - std::min(gpu_bytes, elsewhere + gpu().device_bytes());
}

// Only a large allocation can find the GPU full.
int allocate(void* out, size_t bytes, Memory kind) {
  if (bytes >= size_t{1} << 40 ||
      (bytes >= size_t{1} << 30 && kind == Memory::device && bytes > free_bytes())) {
    errno = ENOMEM;
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (kind == Memory::pinned) wait_until(now() + bytes / 5);
  return answer(static_cast<uint64_t*>(out), gpu().allocate(kind, bytes));
}

// A free waits for every stream of its allocation's context, whichever is current, unless
// DOUBLE_FREE_NS makes it slow of itself instead.
int release(uint64_t address, std::initializer_list<Memory> kinds) {
  static const auto own_ns = static_cast<uint64_t>(setting("DOUBLE_FREE_NS"));
  if (address == 0) return 0;
  const auto held = gpu().allocation_at(address);
  if (!held || !gpu().holds(address, kinds)) return CUDA_ERROR_INVALID_VALUE;
  wait_until(own_ns != 0 ? now() + own_ns : gpu().idle_time(held->context) + 20'000);
  gpu().release(address);
  return 0;
}

int allocate_async(CUdeviceptr* out, size_t bytes, CUstream stream) {
  if (gpu().stream(stream, false)->capture != nullptr) return answer(out, ++last_handle);
  // Its pool never has enough, and gives everything back at each sync.
  if (setting("DOUBLE_POOL_NS") != 0) {
    wait_until(now() + static_cast<uint64_t>(setting("DOUBLE_POOL_NS")));
    gpu().pool_bytes += bytes;
  }
  return allocate(out, bytes, Memory::pooled);
}

uint64_t copy(CUstream stream, CUpti_ActivityMemcpyKind kind, size_t bytes) {
  return submit(gpu().stream(stream, false),
                {.kind = GpuWork::copy, .copy_kind = kind, .bytes = bytes}, bytes / 50)
      .end;
}

int copy_and_wait(CUpti_ActivityMemcpyKind kind, size_t bytes) {
  wait_until(copy(nullptr, kind, bytes));
  return 0;
}

bool is_pinned(const void* host) {
  return gpu().holds(reinterpret_cast<uint64_t>(host), {Memory::pinned, Memory::registered});
}

int copy_async(CUstream stream, CUpti_ActivityMemcpyKind kind, const void* host, size_t bytes) {
  const uint64_t end = copy(stream, kind, bytes);
  if (!is_pinned(host)) wait_until(end);
  return 0;
}

End end_in(uint32_t context) { return {gpu().device_of(context).value_or(0), context}; }

uint64_t copy_between(CUstream stream, CUcontext to, CUcontext from, size_t bytes) {
  const GpuWork work{.kind = GpuWork::peer_copy,
                     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                     .bytes = bytes,
                     .from = end_in(context_id(from)),
                     .to = end_in(context_id(to))};
  return submit(gpu().stream(stream, false), work, bytes / 50).end;
}

// Memory that the driver does not know gets the values that the real one gives for it.
int describe(uint64_t address, CUpointer_attribute attribute, void* out) {
  const auto held = gpu().allocation_at(address);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (!held) return answer(static_cast<int*>(out), 0);
      return answer(static_cast<int*>(out), is_pinned(reinterpret_cast<void*>(address))
                                                ? CU_MEMORYTYPE_HOST
                                                : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return answer(static_cast<int*>(out), held && held->kind == Memory::managed ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer(static_cast<int*>(out),
                    held ? static_cast<int>(end_in(held->context).device) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_CONTEXT:  // a pool's memory belongs to a device, but to no context
      return answer(
          static_cast<CUcontext*>(out),
          context_handle<CUcontext>(held && held->kind != Memory::pooled ? held->context : 0));
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* out, size_t bytes) {
  return traced("cuMemAlloc_v2", cuMemAlloc_v2_params{out, bytes},
                [&] { return allocate(out, bytes, Memory::device); });
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return traced("cuMemGetInfo_v2", [&] {
    *free = free_bytes();
    return answer(total, gpu_bytes);
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* out, size_t* pitch, size_t width, size_t height,
                            unsigned element) {
  return traced("cuMemAllocPitch_v2", cuMemAllocPitch_v2_params{out, pitch, width, height, element},
                [&] {
                  *pitch = (width + 511) / 512 * 512;
                  return allocate(out, *pitch * height, Memory::device);
                });
}

CUresult cuMemAllocManaged(CUdeviceptr* out, size_t bytes, unsigned flags) {
  return traced("cuMemAllocManaged", cuMemAllocManaged_params{out, bytes, flags}, [&] {
    return flags > 2 ? CUDA_ERROR_INVALID_VALUE : allocate(out, bytes, Memory::managed);
  });
}

CUresult cuMemHostAlloc(void** out, size_t bytes, unsigned flags) {
  return traced("cuMemHostAlloc", cuMemHostAlloc_params{out, bytes, flags},
                [&] { return allocate(out, bytes, Memory::pinned); });
}

CUresult cuMemHostRegister_v2(void* address, size_t bytes, unsigned flags) {
  return traced("cuMemHostRegister_v2", cuMemHostRegister_v2_params{address, bytes, flags}, [&] {
    gpu().allocate(Memory::registered, bytes, reinterpret_cast<uint64_t>(address));
    return 0;
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return traced("cuMemFree_v2", cuMemFree_v2_params{address}, [&] {
    return release(address, {Memory::device, Memory::managed, Memory::pooled});
  });
}

CUresult cuMemFreeHost(void* address) {
  return traced("cuMemFreeHost", cuMemFreeHost_params{address},
                [&] { return release(reinterpret_cast<uint64_t>(address), {Memory::pinned}); });
}

CUresult cuMemHostUnregister(void* address) {
  return traced("cuMemHostUnregister", cuMemHostUnregister_params{address},
                [&] { return release(reinterpret_cast<uint64_t>(address), {Memory::registered}); });
}

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t bytes, CUstream stream) {
  return traced("cuMemAllocAsync", cuMemAllocAsync_params{out, bytes, stream},
                [&] { return allocate_async(out, bytes, stream); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return traced("cuMemAllocFromPoolAsync", cuMemAllocFromPoolAsync_params{out, bytes, pool, stream},
                [&] { return allocate_async(out, bytes, stream); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return traced("cuMemFreeAsync", cuMemFreeAsync_params{address, stream}, [&] {
    gpu().release(address);
    return 0;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return traced("cuMemPoolCreate", cuMemPoolCreate_params{pool, properties},
                [&] { return answer(pool, reinterpret_cast<CUmemoryPool>(++last_handle)); });
}

CUresult cuMemAddressReserve(CUdeviceptr* out, size_t, size_t, CUdeviceptr, unsigned long long) {
  return traced("cuMemAddressReserve", [&] { return answer(out, CUdeviceptr{1} << 44); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return traced("cuMemCreate", cuMemCreate_params{handle, bytes, properties, flags},
                [&] { return answer(handle, ++last_handle); });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return traced("cuMemRelease", cuMemRelease_params{handle}, [] { return 0; });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return traced("cuMemMap", cuMemMap_params{address, bytes, offset, handle, flags},
                [] { return 0; });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return traced("cuMemUnmap", cuMemUnmap_params{address, bytes}, [] { return 0; });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return traced("cuMemcpyHtoD_v2", cuMemcpyHtoD_v2_params{to, from, bytes},
                [&] { return copy_and_wait(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, bytes); });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return traced("cuMemcpyDtoH_v2", cuMemcpyDtoH_v2_params{to, from, bytes},
                [&] { return copy_and_wait(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, bytes); });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return traced("cuMemcpyHtoDAsync_v2", cuMemcpyHtoDAsync_v2_params{to, from, bytes, stream},
                [&] { return copy_async(stream, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, from, bytes); });
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return traced("cuMemcpyDtoHAsync_v2", cuMemcpyDtoHAsync_v2_params{to, from, bytes, stream},
                [&] { return copy_async(stream, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, to, bytes); });
}

// It waits only if the host can see one of the ends.
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return traced("cuMemcpy", cuMemcpy_params{to, from, bytes}, [&] {
    const uint64_t end = copy(nullptr, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, bytes);
    if (!gpu().holds(to, {Memory::device}) || !gpu().holds(from, {Memory::device})) wait_until(end);
    return 0;
  });
}

// The host does not wait, but the copy is ordered with the work of both ends and the current one.
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t bytes) {
  return traced("cuMemcpyPeer", cuMemcpyPeer_params{to, to_context, from, from_context, bytes},
                [&] {
                  const uint32_t contexts[] = {current_context, context_id(to_context),
                                               context_id(from_context)};
                  for (const uint32_t context : contexts)
                    gpu().hold_until(gpu().stream(nullptr, false), gpu().idle_time(context));
                  const uint64_t end = copy_between(nullptr, to_context, from_context, bytes);
                  for (const uint32_t context : contexts)
                    gpu().hold_until(gpu().stream(nullptr, false, context), end);
                  return 0;
                });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  return traced("cuMemcpyPeerAsync",
                cuMemcpyPeerAsync_params{to, to_context, from, from_context, bytes, stream}, [&] {
                  copy_between(stream, to_context, from_context, bytes);
                  return 0;
                });
}

// All of a batch is one record.
CUresult cuMemcpyBatchAsync_v2(CUdeviceptr*, CUdeviceptr*, size_t* sizes, size_t count,
                               BatchAttributes*, size_t*, size_t, CUstream stream) {
  return traced("cuMemcpyBatchAsync_v2", [&] {
    submit(gpu().stream(stream, false),
           {.kind = GpuWork::copy,
            .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
            .bytes = std::accumulate(sizes, sizes + count, size_t{0}),
            .copies = count},
           1000);
    return 0;
  });
}

CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR*) {
  return traced("cuArray3DCreate_v2", [&] { return allocate(array, 1, Memory::device); });
}

CUresult cuArrayDestroy(CUarray array) {
  return traced("cuArrayDestroy",
                [&] { return release(reinterpret_cast<uint64_t>(array), {Memory::device}); });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr address) {
  int result = 0;
  for (unsigned i = 0; i < count && result == 0; ++i)
    result = describe(address, attributes[i], answers[i]);
  return static_cast<CUresult>(result);
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  if (!gpu().allocation_at(address)) return CUDA_ERROR_INVALID_VALUE;
  return static_cast<CUresult>(describe(address, attribute, out));
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice) {
  return traced("cuDeviceGetMemPool",
                [&] { return answer(pool, reinterpret_cast<CUmemoryPool>(1)); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute, void* value) {
  return traced("cuMemPoolGetAttribute",
                [&] { return answer(static_cast<uint64_t*>(value), gpu().pool_bytes); });
}

CUresult cuMemsetD8_v2(CUdeviceptr, unsigned char, size_t bytes) {
  return traced("cuMemsetD8_v2", [&] {
    submit(gpu().stream(nullptr, false), {.kind = GpuWork::memset, .bytes = bytes}, 1000);
    return 0;
  });
}
}
