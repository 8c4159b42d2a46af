// The driver's double: launches, graphs and streams. A function is its mangled name, and a
// kernel runs for as many nanoseconds as its first argument says.
#include <cstring>
#include <thread>
#include <utility>

#include "tests/doubles/driver.hpp"

using namespace doubles;

namespace {

// The costs that tests ask for. None of them is a model of any real device's figures.
uint64_t added_cost(bool is_launch) {
  static const long long per_managed[] = {setting("DOUBLE_SYNC_NS_PER_MANAGED"),
                                          setting("DOUBLE_LAUNCH_NS_PER_MANAGED")};
  static const long long per_pinned = setting("DOUBLE_LAUNCH_NS_PER_PINNED");
  static const long long base = setting("DOUBLE_BASE_NS");
  static const long long drift_per_thousand = setting("DOUBLE_DRIFT_NS");
  static std::atomic<long long> launches{0};
  auto cost =
      base + per_managed[is_launch ? 1 : 0] * static_cast<long long>(gpu().live(Memory::managed));
  if (is_launch) {
    cost += per_pinned * static_cast<long long>(gpu().live(Memory::pinned)) +
            drift_per_thousand * ++launches / 1000;
  }
  return static_cast<uint64_t>(cost);
}

// The kernel `touch` also takes a managed allocation and its size. Where that is elsewhere, the
// kernel begins with a fault, during which all of it moves.
void submit_touch(Stream* stream, const GpuWork& kernel, uint64_t ns, void** parameters) {
  constexpr uint64_t fault_ns = 20'000;
  const auto address = *static_cast<uint64_t*>(parameters[1]);
  const auto bytes = *static_cast<uint64_t*>(parameters[2]);
  const std::optional<uint32_t> was_on = gpu().migrate(address, stream->device);
  const uint64_t paging_ns = was_on != stream->device ? fault_ns + bytes / 10 : 0;
  const uint64_t start = submit(stream, kernel, paging_ns + ns).start;
  if (paging_ns == 0) return;
  tell_cupti({.kind = GpuWork::paging,
              .copy_kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
              .bytes = 1,
              .start = start,
              .end = start + paging_ns,
              .from = {stream->device},
              .address = address});
  tell_cupti({.kind = GpuWork::paging,
              .copy_kind = was_on ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD
                                  : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
              .bytes = bytes,
              .start = start + fault_ns,
              .end = start + paging_ns,
              .from = {was_on.value_or(0)},
              .to = {stream->device},
              .address = address});
}

int launch(CUfunction function, void** parameters, CUstream handle, bool per_thread,
           GpuWork work = {}, bool waits_in_queue = true) {
  const Node node{reinterpret_cast<const char*>(function), *static_cast<uint64_t*>(parameters[0])};
  Stream* stream = gpu().stream(handle, per_thread);
  if (stream->device != gpu().device_of(current_context).value_or(0))
    return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture != nullptr) {
    stream->capture->push_back(node);
    return 0;
  }
  wait_until(now() + added_cost(true));
  if (waits_in_queue) gpu().hold_queue_until(stream, gpu().ready_time(stream));
  work.name = node.kernel;
  if (std::strcmp(node.kernel, "_Z5touchmPcm") == 0) {
    submit_touch(stream, work, node.ns, parameters);
  } else {
    submit(stream, work, node.ns);
  }
  static const bool blocks = setting("CUDA_LAUNCH_BLOCKING") == 1;
  if (blocks) wait_until(gpu().ready_time(stream));
  if (std::strstr(node.kernel, "fail") != nullptr) {
    set_sticky_error(CUDA_ERROR_ASSERT, node.ns == 0 ? 0 : gpu().ready_time(stream));
  }
  return blocks ? refusal() : 0;
}

GpuWork shaped(unsigned blocks, unsigned threads, unsigned shared_bytes) {
  return {.blocks = static_cast<int>(blocks),
          .threads = static_cast<int>(threads),
          .shared_bytes = static_cast<int>(shared_bytes)};
}

int synchronize(CUstream stream, bool per_thread) {
  wait_until(std::max(now(), gpu().ready_time(gpu().stream(stream, per_thread))) +
             added_cost(false));
  gpu().pool_bytes = 0;
  return 0;
}

Graph& graph_of(void* handle) { return *static_cast<Graph*>(handle); }

}  // namespace

#define LAUNCH_CALLS(suffix, per_thread)                                                     \
  CUresult cuLaunchKernel##suffix(CUfunction f, unsigned gx, unsigned gy, unsigned gz,       \
                                  unsigned bx, unsigned by, unsigned bz, unsigned shared,    \
                                  CUstream stream, void** parameters, void** extra) {        \
    return traced(                                                                           \
        "cuLaunchKernel" #suffix,                                                            \
        cuLaunchKernel_params{f, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra}, \
        [&] { return launch(f, parameters, stream, per_thread, shaped(gx, bx, shared)); });  \
  }                                                                                          \
  CUresult cuStreamSynchronize##suffix(CUstream stream) {                                    \
    return traced("cuStreamSynchronize" #suffix, cuStreamSynchronize_params{stream},         \
                  [&] { return synchronize(stream, per_thread); });                          \
  }

extern "C" {

LAUNCH_CALLS(, false)
LAUNCH_CALLS(_ptsz, true)

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** parameters,
                          void** extra) {
  const bool is_dependent =
      config->numAttrs > 0 &&
      config->attrs[0].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  return traced("cuLaunchKernelEx", cuLaunchKernelEx_params{config, f, parameters, extra},
                [&] { return launch(f, parameters, config->hStream, false, {}, !is_dependent); });
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                   unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                   void** parameters) {
  return traced(
      "cuLaunchCooperativeKernel",
      cuLaunchCooperativeKernel_params{f, gx, gy, gz, bx, by, bz, shared, stream, parameters},
      [&] { return launch(f, parameters, stream, false); });
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  return traced("cuLaunchHostFunc", [&] {
    std::thread(function, data).join();
    return 0;
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  static std::atomic<uintptr_t> last{0x9000};
  return traced("cuModuleLoadData", cuModuleLoadData_params{module, image}, [&] {
    if (last == 0x9000) wait_until(now() + static_cast<uint64_t>(setting("DOUBLE_FIRST_LOAD_NS")));
    return answer(module, reinterpret_cast<CUmodule>(++last));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return traced("cuModuleUnload", cuModuleUnload_params{module}, [] { return 0; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  return traced("cuModuleGetFunction", [&] {
    return answer(function, reinterpret_cast<CUfunction>(const_cast<char*>(name)));
  });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  if (setting("DOUBLE_DRIVER_VERSION", 13000) < 12030) return CUDA_ERROR_NOT_SUPPORTED;
  return traced("cuFuncGetName",
                [&] { return answer(name, reinterpret_cast<const char*>(function)); });
}

CUresult cuCtxSynchronize() {
  return traced("cuCtxSynchronize", [] {
    wait_until(gpu().idle_time(current_context));
    return 0;
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return traced("cuStreamCreate", cuStreamCreate_params{stream, flags}, [&] {
    return answer(stream, reinterpret_cast<CUstream>(gpu().new_stream(flags == 0)));
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return traced("cuStreamDestroy_v2", cuStreamDestroy_v2_params{stream},
                [&] { return answer(&gpu().stream(stream, false)->is_destroyed, true); });
}

CUresult cuStreamQuery(CUstream stream) {
  return traced("cuStreamQuery", cuStreamQuery_params{stream}, [&] {
    return gpu().ready_time(gpu().stream(stream, false)) > now() ? CUDA_ERROR_NOT_READY
                                                                 : CUDA_SUCCESS;
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return traced("cuStreamGetCtx", [&] {
    return answer(context, context_handle<CUcontext>(gpu().stream(stream, false)->context));
  });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return traced("cuStreamGetDevice", [&] {
    return answer(device, static_cast<CUdevice>(gpu().stream(stream, false)->device));
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  *count = 0;
  for (Node& node : graph_of(graph)) {
    if (nodes != nullptr) nodes[*count] = reinterpret_cast<CUgraphNode>(&node);
    ++*count;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode, CUgraphNodeType* type) {
  return traced("cuGraphNodeGetType", [&] { return answer(type, CU_GRAPH_NODE_TYPE_KERNEL); });
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return traced("cuGraphKernelNodeGetParams_v2", [&] {
    return answer(&parameters->func, reinterpret_cast<CUfunction>(
                                         const_cast<char*>(reinterpret_cast<Node*>(node)->kernel)));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  return traced("cuGraphInstantiateWithFlags",
                cuGraphInstantiateWithFlags_params{executable, graph, flags}, [&] {
                  return answer(executable,
                                reinterpret_cast<CUgraphExec>(new Graph(graph_of(graph))));
                });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return traced("cuGraphExecDestroy", cuGraphExecDestroy_params{executable}, [] { return 0; });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return traced("cuGraphLaunch", cuGraphLaunch_params{executable, stream}, [&] {
    Stream* queue = gpu().stream(stream, false);
    const bool whole = double_tools()->whole_graphs;
    uint64_t ns = 0;
    for (const Node& node : graph_of(executable)) {
      ns += node.ns;
      if (!whole) submit(queue, {.name = node.kernel, .graph_id = 1}, node.ns);
    }
    if (whole) submit(queue, {.kind = GpuWork::graph}, ns);
    return 0;
  });
}
}
