// The few questions that the tracer asks the driver. None gives the GPU work, waits for it, or
// touches the runtime's last error. Ask inside a TracerScope, holding no lock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/gpu_layout.hpp"

namespace cutrace {

// 0 if no driver is loaded.
int driver_version();

// 0 before the driver has started.
int device_count();

// Inside exit(), once its own handler has run.
bool driver_has_shut_down();

// 0 if the thread has none.
uint64_t current_context();

// -1 if the thread has no context.
int current_device();

bool primary_context_is_active(int device);

bool stream_is_capturing(uint64_t stream, bool per_thread);

struct StreamCapture {
  uint64_t id = 0, graph = 0;
};

// For a stream that is being captured.
std::optional<StreamCapture> capture_of(uint64_t stream);

// The SMs of the stream's green context, or 0 if its context is an ordinary one.
uint32_t green_multiprocessors(uint64_t stream);

// Managed memory counts as the device's, and so does an address that the driver cannot place.
enum class Place : uint8_t { device, pinned, pageable };
Place place_of(uint64_t address);
// Neither managed nor the host's.
bool is_device_only(uint64_t address);

// Of the thread's GPU. Both are 0 if the driver cannot say.
struct DeviceMemory {
  size_t free_bytes = 0, total_bytes = 0;
};
DeviceMemory device_memory_now();

// What a pool holds, in use or not. Pool 0 is the current device's.
std::optional<uint64_t> pool_reserved_bytes(uint64_t pool);

// The mangled name of a CUfunction or CUkernel. Drivers before 12.3 cannot say; it is then made
// from the handle.
std::string kernel_symbol(uint64_t function);

// The function of each kernel node, those of child graphs included.
std::vector<uint64_t> graph_kernels(uint64_t graph);

struct DeviceFacts {
  std::string name;
  int multiprocessors = -1, concurrent_managed_access = -1, compute_major = -1, compute_minor = -1;
  SmLimits limits{};
  uint32_t card = 0;
};

DeviceFacts device_facts(int device);
// Empty if it is unknown.
std::string bus_id_of(int device);

}  // namespace cutrace
