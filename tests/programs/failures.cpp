// Scenarios that leak handles, run out of memory or make the GPU fault.
#include <array>

#include "tests/programs/scenario.hpp"

namespace {

constexpr size_t gibibyte = size_t{1} << 30;

void fails(cudaError_t result) { EXPECT(true, result != cudaSuccess); }

// A macro, so that the launch is on the scenario's own line.
#define TRY_LAUNCH(kernel, ns) \
  cudaLaunchKernel(kernel_address(kernel), {1}, {1}, std::array<void*, 1>{&(ns)}.data(), 0, nullptr)

}  // namespace

// Its arguments are the kind of handle, how many it makes, and whether it destroys them.
SCENARIO(makes_handles) {
  const std::string& kind = arguments.at(0);
  const bool destroys = arguments.size() > 2;
  warm_up();
  cudaStream_t own = new_stream();
  OK(cudaStreamBeginCapture(own, cudaStreamCaptureModeThreadLocal));
  launch(Kernel::spin, 0, own);
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(own, &graph));
  for (int made = 0; made < std::stoi(arguments.at(1)); ++made) {
    if (kind == "streams") {
      cudaStream_t stream = nullptr;
      OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));  // streams
      if (destroys) OK(cudaStreamDestroy(stream));
    } else if (kind == "events") {
      cudaEvent_t event = nullptr;
      OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));  // events
      if (destroys) OK(cudaEventDestroy(event));
    } else {
      cudaGraphExec_t executable = nullptr;
      OK(cudaGraphInstantiate(&executable, graph, 0));  // graphs
      if (destroys) OK(cudaGraphExecDestroy(executable));
    }
    launch(Kernel::spin, kind == "events" ? 20 * microsecond : millisecond, own);
    OK(cudaStreamSynchronize(own));
  }
}

SCENARIO(absurd_request) {
  void *weights = nullptr, *huge = nullptr;
  OK(cudaMalloc(&weights, 64 * mebibyte));    // weights
  fails(cudaMalloc(&huge, 4096 * gibibyte));  // absurd
  OK(cudaFree(weights));
}

SCENARIO(asks_for_less) {
  void* memory = nullptr;
  for (const size_t bytes : {4096 * gibibyte, mebibyte}) cudaMalloc(&memory, bytes);
  EXPECT(true, memory != nullptr);
}

SCENARIO(does_without) {
  void* memory = nullptr;
  fails(cudaMalloc(&memory, 4096 * gibibyte));
  cudaGetLastError();
  for (int step = 0; step < 100; ++step) launch(Kernel::spin, 0);
  OK(cudaDeviceSynchronize());
}

// This and the next fill the GPU, so they are for the doubles. It frees all in the end.
SCENARIO(leaks_until_full) {
  warm_up();
  std::vector<void*> kept;
  for (void* memory = nullptr; cudaMalloc(&memory, gibibyte) == cudaSuccess;) {  // fills
    kept.push_back(memory);
    launch(Kernel::spin, millisecond);
    OK(cudaDeviceSynchronize());
  }
  for (void* memory : kept) OK(cudaFree(memory));
}

SCENARIO(loads_until_full) {
  for (void* memory = nullptr; cudaMalloc(&memory, gibibyte) == cudaSuccess;) {  // loads
  }
}

// The bad kernel is the only one since a sync.
SCENARIO(strays) {
  warm_up();
  const Kernel kernel = arguments.empty() ? Kernel::stray : Kernel::fail;
  uint64_t ns = 20 * millisecond;
  OK(TRY_LAUNCH(kernel, ns));      // strays
  fails(cudaDeviceSynchronize());  // returns it
}

// It is among good ones, which have all run before. With an argument, so has it.
SCENARIO(strays_among_others) {
  warm_up();
  for (int step = 0; step < 4; ++step) {
    const bool is_last = step == 3;
    launch(Kernel::spin, 0);
    uint64_t ns = is_last ? 200 * millisecond : 1;
    if (is_last || !arguments.empty()) {
      OK(TRY_LAUNCH(Kernel::stray, ns));  // among
    }
    launch(Kernel::other, 0);
    EXPECT(is_last, cudaStreamSynchronize(nullptr) != cudaSuccess);
  }
}

SCENARIO(strays_while_blocking) {
  warm_up();
  uint64_t ns = 0;
  fails(TRY_LAUNCH(Kernel::stray, ns));  // blocks
}

SCENARIO(harmless_error) {
  warm_up();
  fails(cudaFree(reinterpret_cast<void*>(8)));
}
