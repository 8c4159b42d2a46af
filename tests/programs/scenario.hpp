// Test programs are sets of scenarios, chosen by the first argument. They use CUDA alone, and the
// same source runs on a real GPU and on the doubles.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

using Arguments = std::vector<std::string>;
using Scenario = void (*)(const Arguments&);

inline std::map<std::string, Scenario>& scenarios() {
  static std::map<std::string, Scenario> all;
  return all;
}

#define SCENARIO(name)                                                               \
  static void scenario_##name(const Arguments&);                                     \
  static const bool has_##name = scenarios().emplace(#name, scenario_##name).second; \
  static void scenario_##name([[maybe_unused]] const Arguments& arguments)

inline void expect_result(int result, int expected, const char* what, int line) {
  if (result == expected) return;
  std::fprintf(stderr, "line %d: %s gave %d, not %d\n", line, what, result, expected);
  std::_Exit(70);
}

#define EXPECT(expected, ...) expect_result((__VA_ARGS__), expected, #__VA_ARGS__, __LINE__)
#define OK(...) EXPECT(0, __VA_ARGS__)

constexpr uint64_t microsecond = 1'000;
constexpr uint64_t millisecond = 1'000'000;
constexpr size_t mebibyte = size_t{1} << 20;

// For work that a finding rests on. On a real GPU the tests make it SCENARIO_STRETCH times as much,
// so that it outlasts a stall of the machine.
inline uint64_t stretched(uint64_t amount) {
  const char* factor = std::getenv("SCENARIO_STRETCH");
  return factor != nullptr ? amount * std::strtoull(factor, nullptr, 10) : amount;
}

// Each takes one argument, and runs for that many nanoseconds. Unless that is 1, `fail` trips a
// device assert, and `stray` ends by writing to an illegal address.
enum class Kernel { spin, other, fail, stray };

// For cudaLaunchKernel and its kin.
const void* kernel_address(Kernel kernel);

// As kernel<<<1, 1, 0, stream>>>(ns).
void launch(Kernel kernel, uint64_t ns, cudaStream_t stream = nullptr);

// Runs the kernel `touch`, which writes to every page of a managed allocation and then spins.
void touch_on_gpu(void* managed, size_t bytes, uint64_t ns);

// Puts a new managed allocation's pages on the host.
void place_on_host(void* managed, size_t bytes);

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline void* device_memory(size_t bytes) {
  void* memory = nullptr;
  OK(cudaMalloc(&memory, bytes));
  return memory;
}

// Too much managed memory can hang a GPU. No scenario holds more than a few MiB of it.
inline void* managed_memory(size_t bytes) {
  void* memory = nullptr;
  OK(cudaMallocManaged(&memory, bytes));
  return memory;
}

inline void* pinned_memory(size_t bytes) {
  void* memory = nullptr;
  OK(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault));
  return memory;
}

// Starts CUDA and loads the kernels, since loading one later may wait for the GPU.
inline void warm_up() {
  launch(Kernel::spin, 0);
  launch(Kernel::other, 0);
  OK(cudaDeviceSynchronize());
}

// Two `spin` nodes and one `other`, one after another.
inline cudaGraphExec_t new_graph(cudaStream_t stream, uint64_t ns_each) {
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (const Kernel kernel : {Kernel::spin, Kernel::other, Kernel::spin})
    launch(kernel, ns_each, stream);
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

template <typename Step>
long long nanoseconds_of(Step&& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

// On CLOCK_MONOTONIC, as the times in a capture are.
inline void print_clock() {
  std::printf("%lld\n",
              static_cast<long long>(std::chrono::steady_clock::now().time_since_epoch().count()));
}
