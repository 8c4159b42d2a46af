// The private channel between the doubles of the runtime, the driver and CUPTI. The doubles stand
// in for NVIDIA's libraries where there is no GPU. Nothing that they produce is a measurement.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <optional>

namespace doubles {

inline uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// The tests steer the doubles with DOUBLE_* variables.
inline long long setting(const char* name, long long otherwise = 0) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::strtoll(value, nullptr, 10) : otherwise;
}

constexpr int max_devices = 8;

inline int device_count() {
  return static_cast<int>(std::clamp<long long>(setting("DOUBLE_DEVICES", 1), 1, max_devices));
}

// A context's handle is its id, moved up so that nothing can take the one for the other.
template <typename Handle>
Handle context_handle(uint32_t id) {
  return reinterpret_cast<Handle>(uintptr_t{id} << 12);
}

inline uint32_t context_id(const void* handle) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(handle) >> 12);
}

struct ApiCall {
  bool is_runtime = false;
  const char* name = nullptr;  // as CUPTI spells it
  const void* parameters = nullptr;
  int result = 0;
  uint32_t correlation = 0, context = 0;
};

// One end of a copy between devices, or of a move of managed memory.
struct End {
  uint32_t device = 0, context = 0;
};

struct GpuWork {
  enum Kind { kernel, graph, copy, memset, peer_copy, paging } kind = kernel;
  const char* name = nullptr;
  int copy_kind = 0;      // for paging, the kind of counter
  uint32_t graph_id = 0;  // for a node of a graph
  uint64_t bytes = 0, start = 0, end = 0;
  uint32_t correlation = 0, device = 0, context = 0, stream = 0;
  uint64_t copies = 1;
  int blocks = 1, threads = 1, shared_bytes = 0;
  End from{}, to{};
  uint64_t address = 0;
};

// The driver exports one of these through double_tools(). A context of 0 is the thread's own.
struct Tools {
  void (*enter)(ApiCall&);
  void (*leave)(ApiCall&);
  // Nothing, if a context is given and the stream is another's.
  std::optional<uint32_t> (*stream_id)(uint32_t context, void* stream, bool per_thread);
  std::optional<uint32_t> (*device_of)(uint32_t context);
  std::atomic<void (*)(const ApiCall&, bool entering)> on_call;
  std::atomic<void (*)(const GpuWork&)> on_work;
  std::atomic<bool> whole_graphs;
  std::atomic<void (*)(uint32_t context, bool is_made)> on_context{};
};

}  // namespace doubles

extern "C" doubles::Tools* double_tools();
