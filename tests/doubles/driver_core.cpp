// The driver's double: start-up, look-ups and devices.
#include <dlfcn.h>

#include <cstring>
#include <string>

#include "tests/doubles/driver.hpp"

#undef cuGetProcAddress

namespace doubles {
namespace {

std::atomic<pid_t> started_in{0};
std::atomic<bool> shut_down{false};
std::atomic<int> sticky_error{0};
std::atomic<uint64_t> sticky_from{UINT64_MAX};
std::atomic<uint32_t> next_correlation{
    static_cast<uint32_t>(setting("DOUBLE_FIRST_CORRELATION", 1))};
thread_local uint32_t depth = 0, open_correlation = 0;

int driver_version() { return static_cast<int>(setting("DOUBLE_DRIVER_VERSION", 13000)); }

// A nested call shares the correlation id of the one around it.
void enter(ApiCall& call) {
  while (depth == 0 && (open_correlation = next_correlation++) == 0) {
  }
  ++depth;
  call.correlation = open_correlation;
  call.context = current_context;
  if (auto* notify = double_tools()->on_call.load()) notify(call, true);
}

void leave(ApiCall& call) {
  call.context = current_context;
  if (auto* notify = double_tools()->on_call.load()) notify(call, false);
  --depth;
}

void start() {
  std::atexit([] { shut_down = true; });
  started_in = getpid();
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* tool = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
  if (void* entry = tool != nullptr ? dlsym(tool, "InitializeInjection") : nullptr) {
    reinterpret_cast<int (*)()>(entry)();
  }
  usleep(20'000);
}

std::optional<uint32_t> stream_id(uint32_t context, void* handle, bool per_thread) {
  const Stream* stream = gpu().stream(handle, per_thread, context != 0 ? context : current_context);
  return context == 0 || stream->context == context ? std::optional(stream->id) : std::nullopt;
}

std::optional<uint32_t> device_of(uint32_t context) {
  return gpu().device_of(context != 0 ? context : current_context);
}

// One SM unless a test asks for more, so that no kernel leaves it underfilled.
int figure_of(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return static_cast<int>(setting("DOUBLE_MULTIPROCESSORS", 1));
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return 0;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
      return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return 228 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
      return 1024;
    default:
      return 1;
  }
}

}  // namespace

GpuModel& gpu() {
  static auto* const model = new GpuModel;
  return *model;
}

int refusal() {
  if (shut_down) return CUDA_ERROR_DEINITIALIZED;
  if (started_in != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  return sticky_error != 0 && now() >= sticky_from ? sticky_error.load() : 0;
}

void set_sticky_error(int error, uint64_t moment) {
  sticky_from = moment;
  sticky_error = error;
}

void tell_cupti(const GpuWork& work) {
  if (auto* notify = double_tools()->on_work.load()) notify(work);
}

GpuWork submit(Stream* stream, GpuWork work, uint64_t ns) {
  work.correlation = open_correlation;
  gpu().schedule(stream, work, ns);
  if (work.name != nullptr && std::string_view(work.name) == "_Z5straym" && ns != 1) {
    set_sticky_error(CUDA_ERROR_ILLEGAL_ADDRESS, work.end);
  }
  if (work.end < sticky_from) tell_cupti(work);
  return work;
}

}  // namespace doubles

using namespace doubles;

extern "C" {

Tools* double_tools() {
  static Tools tools{enter, leave, stream_id, device_of, {}, {}, {}};
  return &tools;
}

CUresult cuInit(unsigned) {
  if (setting("DOUBLE_NO_DEVICE") != 0) return CUDA_ERROR_NO_DEVICE;
  static std::once_flag once;
  if (started_in != 0) {
    const CUresult again = traced("cuInit", [] { return 0; });
    if (again != CUDA_SUCCESS) return again;
  }
  std::call_once(once, start);
  return CUDA_SUCCESS;
}

// The newest version of a call, with the per-thread spelling where that is asked for and exists.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t flags) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&double_tools), &self);
  void* library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  for (const char* stream : {(flags & 2) != 0 ? "_ptsz" : "", ""}) {
    for (const char* version : {"_v4", "_v2", ""}) {
      *function = dlsym(library, (std::string(name) + version + stream).c_str());
      if (*function != nullptr) return CUDA_SUCCESS;
    }
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  return cuGetProcAddress(name, function, version, flags);
}

CUresult cuDriverGetVersion(int* version) {
  return static_cast<CUresult>(answer(version, driver_version()));
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return traced("cuModuleGetLoadingMode", [&] { return answer(mode, CU_MODULE_LAZY_LOADING); });
}

CUresult cuDeviceGetCount(int* count) {
  return traced("cuDeviceGetCount", [&] { return answer(count, device_count()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return traced("cuDeviceGet", [&] {
    return is_device(ordinal) ? answer(device, ordinal) : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return traced("cuDeviceCanAccessPeer", [&] {
    if (!is_device(device) || !is_device(peer)) return int{CUDA_ERROR_INVALID_DEVICE};
    return answer(can, device != peer ? 1 : 0);
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return traced("cuDeviceGetName", [&] {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    std::strncpy(name, "Test double, no GPU", static_cast<size_t>(length));
    return CUDA_SUCCESS;
  });
}

// Each process has cards of its own, unless DOUBLE_CARD_ID says otherwise.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return traced("cuDeviceGetUuid", [&] {
    const long long id = setting("DOUBLE_CARD_ID", getpid()) * max_devices + device;
    *uuid = {};
    std::memcpy(uuid->bytes, &id, sizeof id);
    return is_device(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) {
  return traced("cuDeviceGetPCIBusId", [&] {
    std::snprintf(id, static_cast<size_t>(length), "0000:0%d:00.0", device);
    return is_device(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const bool like_orin = attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS &&
                         setting("DOUBLE_LAUNCH_NS_PER_MANAGED") != 0;
  return traced("cuDeviceGetAttribute",
                [&] { return answer(value, like_orin ? 0 : figure_of(attribute)); });
}

CUresult cuProfilerStart() {
  return traced("cuProfilerStart", [] { return 0; });
}

CUresult cuProfilerStop() {
  return traced("cuProfilerStop", [] { return 0; });
}
}
