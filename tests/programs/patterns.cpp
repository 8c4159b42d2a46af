// Scenarios for the findings that calls alone can support. Each takes "fixed" for its control.
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

bool is_fixed(const Arguments& arguments) { return !arguments.empty() && arguments[0] == "fixed"; }

void step(uint64_t ns = 200 * microsecond) {
  launch(Kernel::spin, ns);
  OK(cudaStreamSynchronize(nullptr));
}

}  // namespace

SCENARIO(short_lives) {
  warm_up();
  void* kept = device_memory(8 * mebibyte);
  for (uint64_t i = 0; i < stretched(300); ++i) {
    void* memory = is_fixed(arguments) ? kept : device_memory(8 * mebibyte);
    step(100 * microsecond);
    if (memory != kept) OK(cudaFree(memory));
  }
}

// One cause: it is the waiting that costs, so there is no churn finding beside the wait.
SCENARIO(churn_behind_kernels) {
  warm_up();
  for (uint64_t i = 0; i < stretched(30); ++i) {
    void* memory = device_memory(mebibyte);
    launch(Kernel::spin, 4 * millisecond);
    OK(cudaFree(memory));
  }
}

// The control fills a cache, and then keeps replacing its oldest entry.
SCENARIO(growth) {
  warm_up();
  std::vector<void*> held;
  for (size_t i = 0; i < 100; ++i) {
    held.push_back(device_memory(4096 * (i + 1)));
    if (is_fixed(arguments) && i >= 30) OK(cudaFree(held[i - 30]));
    step(stretched(2 * millisecond));
  }
}

// As PyTorch's .item() does it. The control copies as often, but does not wait for the copies.
SCENARIO(readback_then_sync) {
  warm_up();
  void* device = device_memory(4);
  void* host = pinned_memory(4);
  for (uint64_t i = 0; i < stretched(50); ++i) {
    launch(Kernel::spin, millisecond);
    OK(cudaMemcpyAsync(host, device, 4, cudaMemcpyDeviceToHost, nullptr));
    if (!is_fixed(arguments)) OK(cudaStreamSynchronize(nullptr));
  }
  launch(Kernel::other, 0);
  OK(cudaDeviceSynchronize());
}

SCENARIO(async_copies) {
  constexpr size_t bytes = 64 * mebibyte;
  warm_up();
  void* device = device_memory(bytes);
  std::vector<char> pageable(bytes);
  void* host = is_fixed(arguments) ? pinned_memory(bytes) : pageable.data();
  for (uint64_t i = 0; i < stretched(20); ++i) {
    OK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, nullptr));
    OK(cudaStreamSynchronize(nullptr));
  }
}

// The control's pool grows as often, but is never given the chance to shrink.
SCENARIO(pool_rounds) {
  warm_up();
  std::vector<void*> held;
  for (int i = 0; i < 15; ++i) {
    OK(cudaMallocAsync(&held.emplace_back(), 64 * mebibyte, nullptr));
    if (is_fixed(arguments)) continue;
    OK(cudaFreeAsync(held.back(), nullptr));
    held.pop_back();
    OK(cudaStreamSynchronize(nullptr));
  }
  for (void* memory : held) OK(cudaFreeAsync(memory, nullptr));
}

// Only the first stream's launch is still unsynchronised at the free.
SCENARIO(free_after_one_streams_sync) {
  warm_up();
  void* memory = device_memory(mebibyte);
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  launch(Kernel::spin, stretched(100 * millisecond), first);
  launch(Kernel::other, 0, second);
  std::thread([&] { OK(cudaStreamSynchronize(second)); }).join();
  OK(cudaFree(memory));
}

SCENARIO(many_causes) {
  for (const char* name :
       {"churn_behind_kernels", "readback_then_sync", "async_copies", "short_lives"}) {
    scenarios().at(name)({});
  }
}

// The tracer asks the driver about these calls, which must not spoil the capture beside them.
SCENARIO(questions_beside_capture) {
  warm_up();
  void* device = device_memory(4);
  void* host = pinned_memory(4);
  cudaStream_t captured = new_stream();
  cudaStream_t stream = new_stream();
  void* pooled = nullptr;
  OK(cudaMallocAsync(&pooled, 64 * mebibyte, stream));
  OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  launch(Kernel::spin, 0, captured);
  OK(cudaMallocAsync(&pooled, 64 * mebibyte, captured));
  std::printf("%d\n", cudaMemcpyAsync(host, device, 4, cudaMemcpyDeviceToHost, stream));
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(captured, &graph));
}
