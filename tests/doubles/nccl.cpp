// The double of NCCL 2.28. It finds its profiler plug-in as the real one does, and tells it the
// same. Its ranks never meet: DOUBLE_NCCL_NS says how long each of this rank's kernels runs.
#include <dlfcn.h>
#include <nccl.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstring>

#include "tests/doubles/tools.hpp"

struct ncclComm {
  void* profiled = nullptr;
};

namespace {

struct Description {
  uint64_t type = 0;
  void* parent = nullptr;
  int rank = 0;
  const char* function = nullptr;
  size_t count = 0;
  const char* element = nullptr;
  int root = 0;
  void* stream = nullptr;
  bool is_captured = false;
};

struct Plugin {
  const char* name;
  int (*init)(void**, uint64_t, int*, const char*, int, int, int, void*);
  int (*start)(void*, void**, Description*);
  int (*stop)(void*);
  int (*state)(void*, int, void*);
  int (*finalize)(void*);
};

const Plugin* plugin = nullptr;
int wanted = 0;

void load_plugin() {
  const char* name = std::getenv("NCCL_PROFILER_PLUGIN");
  void* library = dlopen(name != nullptr ? name : "libnccl-profiler.so", RTLD_NOW);
  for (const char* symbol : {"ncclProfiler_v6", "ncclProfiler_v5"}) {
    if (library != nullptr && plugin == nullptr)
      plugin = static_cast<Plugin*>(dlsym(library, symbol));
  }
}

void* start(ncclComm_t comm, Description event) {
  void* handle = nullptr;
  if ((wanted & event.type) != 0) plugin->start(comm->profiled, &handle, &event);
  return handle;
}

void stop(void* handle) {
  if (handle != nullptr) plugin->stop(handle);
}

ncclResult_t run(const char* function, size_t count, ncclComm_t comm, cudaStream_t stream) {
  stop(start(comm,
             {.type = 1 << 9, .function = function, .count = count, .element = "ncclFloat32"}));
  void* launch = start(comm, {.type = 1 << 11});
  auto ns = static_cast<uint64_t>(doubles::setting("DOUBLE_NCCL_NS", 100'000));
  void* parameters[] = {&ns};
  const cudaError_t result =
      cudaLaunchKernel("_Z13ncclDevKernelm", {1, 1, 1}, {1, 1, 1}, parameters, 0, stream);
  stop(launch);
  return result == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  const uint64_t number = doubles::now();
  std::memcpy(id->internal, &number, sizeof number);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  *comm = new ncclComm;
  uint64_t number = 0;
  std::memcpy(&number, id.internal, sizeof number);
  load_plugin();
  if (plugin != nullptr)
    plugin->init(&(*comm)->profiled, number, &wanted, nullptr, 1, ranks, rank, nullptr);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (plugin != nullptr) plugin->finalize(comm->profiled);
  delete comm;
  return ncclSuccess;
}

// NCCL waits for its threads here.
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  nvtxRangePushA("NCCL:ncclCommDestroy");
  usleep(static_cast<useconds_t>(doubles::setting("DOUBLE_NCCL_END_NS", 0) / 1000));
  nvtxRangePop();
  cudaFree(nullptr);
  return ncclCommAbort(comm);
}

ncclResult_t ncclAllReduce(const void*, void*, size_t count, ncclDataType_t, ncclRedOp_t,
                           ncclComm_t comm, cudaStream_t stream) {
  return run("AllReduce", count, comm, stream);
}

ncclResult_t ncclBroadcast(const void*, void*, size_t count, ncclDataType_t, int, ncclComm_t comm,
                           cudaStream_t stream) {
  return run("Broadcast", count, comm, stream);
}
