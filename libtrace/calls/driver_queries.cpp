#include "calls/driver_queries.hpp"

#include <charconv>

#include "calls/driver_functions.hpp"

namespace cutrace {
namespace {

using namespace driver;

int attribute(int device, CUdevice_attribute which) {
  int value = 0;
  return get_attribute(&value, which, device) ? value : -1;
}

}  // namespace

int driver_version() {
  int version = 0;
  return get_version(&version) ? version : 0;
}

int device_count() {
  int count = 0;
  return get_device_count(&count) ? count : 0;
}

bool driver_has_shut_down() {
  Handle context = 0;
  return get_context.result(&context) == CUDA_ERROR_DEINITIALIZED;
}

uint64_t current_context() {
  Handle context = 0;
  return get_context(&context) ? context : 0;
}

int current_device() {
  int device = 0;
  return get_device(&device) ? device : -1;
}

DeviceMemory device_memory_now() {
  DeviceMemory memory;
  return get_memory(&memory.free_bytes, &memory.total_bytes) ? memory : DeviceMemory{};
}

bool primary_context_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return !get_primary_state(device, &flags, &active) || active != 0;
}

bool stream_is_capturing(uint64_t stream, bool per_thread) {
  if (stream == 0 && !per_thread) return false;  // the legacy stream cannot be captured
  if (stream == 0) stream = reinterpret_cast<Handle>(CU_STREAM_PER_THREAD);
  CUstreamCaptureStatus status{};
  return get_capturing(stream, &status) && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<StreamCapture> capture_of(uint64_t stream) {
  if (stream == 0) stream = reinterpret_cast<Handle>(CU_STREAM_PER_THREAD);
  CUstreamCaptureStatus status{};
  StreamCapture capture;
  return get_capture(stream, &status, &capture.id, &capture.graph, nullptr, nullptr) &&
                 status == CU_STREAM_CAPTURE_STATUS_ACTIVE
             ? std::optional(capture)
             : std::nullopt;
}

uint32_t green_multiprocessors(uint64_t stream) {
  constexpr int of_multiprocessors = 1;
  Handle context = 0;
  SmResource resource{};
  return get_green_context(stream, &context) && context != 0 &&
                 get_resource(context, &resource, of_multiprocessors)
             ? resource.count
             : 0;
}

// Unlike cuPointerGetAttribute, this form does not fail for memory that the driver does not know.
Place place_of(uint64_t address) {
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  if (!get_pointer_attributes(1, &which, &answer, address)) return Place::device;
  return type == 0 ? Place::pageable : type == CU_MEMORYTYPE_HOST ? Place::pinned : Place::device;
}

bool is_device_only(uint64_t address) {
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0, is_managed = 0;
  void* answers[] = {&type, &is_managed};
  return get_pointer_attributes(2, which, answers, address) && type == CU_MEMORYTYPE_DEVICE &&
         is_managed == 0;
}

std::optional<uint64_t> pool_reserved_bytes(uint64_t pool) {
  const RelaxedCapture relaxed;
  uint64_t bytes = 0;
  const bool is_known = (pool != 0 || get_pool(&pool, current_device())) &&
                        get_pool_attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return is_known ? std::optional(bytes) : std::nullopt;
}

std::string kernel_symbol(uint64_t function) {
  const char* name = nullptr;
  if ((get_function_name(&name, function) || get_kernel_name(&name, function)) && name != nullptr) {
    return name;
  }
  char digits[16];
  return "kernel at 0x" + std::string(digits, std::to_chars(digits, digits + 16, function, 16).ptr);
}

std::vector<uint64_t> graph_kernels(uint64_t graph) {
  std::vector<uint64_t> kernels;
  std::vector<Handle> graphs{graph};
  while (!graphs.empty()) {
    const Handle next = graphs.back();
    graphs.pop_back();
    size_t count = 0;
    if (!get_nodes(next, nullptr, &count) || count == 0) continue;
    std::vector<Handle> nodes(count);
    if (!get_nodes(next, nodes.data(), &count)) continue;
    for (const Handle node : nodes) {
      CUgraphNodeType type{};
      if (!get_node_type(node, &type)) continue;
      if (Handle child = 0; type == CU_GRAPH_NODE_TYPE_GRAPH && get_child(node, &child)) {
        graphs.push_back(child);
      }
      CUDA_KERNEL_NODE_PARAMS_v2 params{};
      if (type == CU_GRAPH_NODE_TYPE_KERNEL &&
          (get_kernel_node(node, &params) || get_kernel_node_v1(node, &params))) {
        kernels.push_back(params.func != nullptr ? reinterpret_cast<Handle>(params.func)
                                                 : reinterpret_cast<Handle>(params.kern));
      }
    }
  }
  return kernels;
}

std::string bus_id_of(int device) {
  char id[32] = {};
  get_bus_id(id, sizeof id - 1, device);
  return id;
}

DeviceFacts device_facts(int device) {
  char name[256] = {};
  get_device_name(name, sizeof name - 1, device);
  uint32_t uuid[4] = {};
  get_uuid(uuid, device);
  return {name,
          attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
          attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          {attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
           attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
           attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
           attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
           attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
           attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
           attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)},
          uuid[0]};
}

}  // namespace cutrace
