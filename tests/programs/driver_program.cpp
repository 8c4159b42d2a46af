// Scenarios that use the driver API alone, linked with -lcuda.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

constexpr const char* ptx = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry spin(.param .u64 ns) {
  .reg .u64 %length, %end, %now;
  .reg .pred %more;
  ld.param.u64 %length, [ns];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %now, %length;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %more, %now, %end;
  @%more bra again;
  ret;
})";

CUcontext new_context() {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  OK(cuCtxCreate(&context, nullptr, 0, 0));
#else
  OK(cuCtxCreate(&context, 0, 0));
#endif
  return context;
}

std::pair<CUmodule, CUfunction> load_spin() {
  CUmodule module = nullptr;
  CUfunction spin = nullptr;
  OK(cuModuleLoadData(&module, ptx));
  OK(cuModuleGetFunction(&spin, module, "spin"));
  return {module, spin};
}

// For those that are deprecated, or that the driver's double lacks.
template <typename... Words>
int call_by_name(const char* name, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(dlsym(RTLD_DEFAULT, name))(words...);
}

// Makes it the current one.
void* new_green_context() {
  alignas(8) char all[1024] = {};
  void *description = nullptr, *green = nullptr;
  CUcontext context = nullptr;
  OK(call_by_name("cuDeviceGetDevResource", 0, all, 1));
  OK(call_by_name("cuDevResourceGenerateDesc", &description, all, 1));
  OK(call_by_name("cuGreenCtxCreate", &green, description, 0, 1));
  OK(call_by_name("cuCtxFromGreenCtx", &context, green));
  OK(cuCtxSetCurrent(context));
  return green;
}

}  // namespace

// Contexts end by that call, just as their timed work does.
SCENARIO(contexts_end_by) {
  const std::string& ending = arguments.at(0);
  OK(cuInit(0));
  for (int life = 0; life < 3; ++life) {
    void* context = ending == "cuGreenCtxDestroy" ? new_green_context() : new_context();
    const auto [module, spin] = load_spin();
    uint64_t ns = millisecond;
    void* parameters[] = {&ns};
    for (int i = 0; i < 40; ++i)
      OK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    OK(cuStreamSynchronize(nullptr));
    usleep(110'000);
    OK(cuStreamSynchronize(nullptr));
    ns = 100 * millisecond;
    OK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    OK(cuStreamSynchronize(nullptr));
    OK(call_by_name(ending.c_str(), context));
    usleep(20'000);
  }
  std::puts("every context ended");
}

// Another thread goes on launching until the driver has shut down.
SCENARIO(exits_while_timed) {
  OK(cuInit(0));
  CUcontext context = new_context();
  std::thread([context, spin = load_spin().second] {
    OK(cuCtxSetCurrent(context));
    uint64_t ns = 300 * microsecond;
    void* parameters[] = {&ns};
    while (cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) == 0 &&
           cuStreamSynchronize(nullptr) == 0) {
    }
  }).detach();
  usleep(200'000);
}

// With an argument, it unloads each again.
SCENARIO(loads_modules) {
  OK(cuInit(0));
  new_context();
  for (int i = 0; i < 200; ++i) {
    const auto [module, spin] = load_spin();
    uint64_t ns = millisecond;
    void* parameters[] = {&ns};
    OK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    OK(cuStreamSynchronize(nullptr));
    if (!arguments.empty()) OK(cuModuleUnload(module));
  }
}

SCENARIO(slow_free) {
  OK(cuInit(0));
  new_context();
  const auto [module, spin] = load_spin();
  for (int i = 0; i < 3; ++i) {
    CUdeviceptr memory = 0;
    OK(cuMemAllocManaged(&memory, 1024, CU_MEM_ATTACH_GLOBAL));
    uint64_t ns = stretched(50 * millisecond);
    void* parameters[] = {&ns};
    OK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    OK(cuMemFree(memory));
    OK(cuStreamSynchronize(nullptr));
  }
  EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(64));
}

// Destroying one context frees its allocations alone.
SCENARIO(two_contexts) {
  OK(cuInit(0));
  CUdeviceptr memory = 0;
  new_context();
  OK(cuMemAlloc(&memory, 1000));
  CUcontext second = new_context();
  OK(cuMemAlloc(&memory, 2000));
  OK(cuMemAllocManaged(&memory, 3000, CU_MEM_ATTACH_GLOBAL));
  OK(cuCtxDestroy(second));
}

// Of three allocations, the one that is released but still mapped stays live.
SCENARIO(virtual_memory) {
  OK(cuInit(0));
  new_context();
  constexpr size_t bytes = 2 * mebibyte;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUdeviceptr base = 0;
  OK(cuMemAddressReserve(&base, 2 * bytes, 0, 0, 0));
  CUmemGenericAllocationHandle handles[3] = {};
  for (auto& handle : handles) OK(cuMemCreate(&handle, bytes, &properties, 0));
  OK(cuMemMap(base, bytes, 0, handles[0], 0));
  OK(cuMemMap(base + bytes, bytes, 0, handles[1], 0));
  for (const auto handle : handles) OK(cuMemRelease(handle));
  OK(cuMemUnmap(base, bytes));
}

// LOCATION: one allocation at a location of that type, which these headers may not know.
SCENARIO(create_at) {
  OK(cuInit(0));
  new_context();
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = static_cast<CUmemLocationType>(std::stoi(arguments.at(0)));
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, 2 * mebibyte, &properties, 0));
}
