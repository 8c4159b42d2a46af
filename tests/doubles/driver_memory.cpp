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

int allocate(void* out, size_t bytes, Memory kind) {
  if (bytes >= size_t{1} << 40) {
    errno = ENOMEM;
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (kind == Memory::pinned) wait_until(now() + bytes / 5);
  return answer(static_cast<uint64_t*>(out), gpu().allocate(kind, current_context));
}

// A free waits for every stream, unless DOUBLE_FREE_NS makes it slow of itself instead.
int release(uint64_t address, std::initializer_list<Memory> kinds) {
  static const auto own_ns = static_cast<uint64_t>(setting("DOUBLE_FREE_NS"));
  if (address == 0) return 0;
  if (!gpu().holds(address, kinds)) return CUDA_ERROR_INVALID_VALUE;
  wait_until(own_ns != 0 ? now() + own_ns : gpu().idle_time() + 20'000);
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
                {.kind = GpuWork::copy, .copy_kind = kind, .bytes = bytes}, bytes / 50);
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

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* out, size_t bytes) {
  return traced("cuMemAlloc_v2", cuMemAlloc_v2_params{out, bytes},
                [&] { return allocate(out, bytes, Memory::device); });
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
    gpu().allocate(Memory::registered, current_context, reinterpret_cast<uint64_t>(address));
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

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute*, void** answers,
                                CUdeviceptr address) {
  const bool on_device = gpu().holds(address, {Memory::device, Memory::managed, Memory::pooled});
  const bool pinned = is_pinned(reinterpret_cast<void*>(address));
  *static_cast<int*>(answers[0]) = on_device ? CU_MEMORYTYPE_DEVICE
                                   : pinned  ? CU_MEMORYTYPE_HOST
                                             : 0;
  if (count > 1) *static_cast<int*>(answers[1]) = gpu().holds(address, {Memory::managed}) ? 1 : 0;
  return CUDA_SUCCESS;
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
