// Scenarios for the findings that calls alone can support. Each takes "fixed" for its control.
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

bool is_fixed(const Arguments& arguments) { return !arguments.empty() && arguments[0] == "fixed"; }

void step(uint64_t ns = 200 * microsecond) {
  launch(Kernel::spin, ns);
  OK(cudaStreamSynchronize(nullptr));
}

// Stands for the host's work, which could be done while the GPU is busy.
void prepare(uint64_t ns) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::nanoseconds(ns);
  while (std::chrono::steady_clock::now() < until) {
  }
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

// Its last steps take eight times as long. The control's cache is nearly full by then.
SCENARIO(growth_that_slows) {
  warm_up();
  for (size_t i = 0; i < 100; ++i) {
    if (!is_fixed(arguments) || i < 50 || i % 16 == 3) device_memory(4096);
    step(stretched((i < 80 ? 1 : 8) * millisecond));
  }
}

// It sets up in a loop, works for as long in one piece, and then needs one more buffer.
SCENARIO(growth_then_work) {
  warm_up();
  for (size_t i = 0; i < 100; ++i) {
    device_memory(4096);
    step(stretched((i == 98 ? 100 : 1) * millisecond));
  }
}

// As PyTorch's .item() does it. The control copies as often, but does not wait for the copies.
// With "idle", the host has nothing to do meanwhile.
SCENARIO(readback_then_sync) {
  warm_up();
  void* device = device_memory(4);
  void* host = pinned_memory(4);
  for (uint64_t i = 0; i < stretched(50); ++i) {
    if (arguments != Arguments{"idle"}) prepare(800 * microsecond);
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
    prepare(millisecond);
    OK(cudaStreamSynchronize(nullptr));
  }
}

// The control syncs as often, but only after the host's work.
SCENARIO(sync_then_prepare) {
  warm_up();
  for (uint64_t i = 0; i < stretched(50); ++i) {
    launch(Kernel::spin, 2 * millisecond);
    if (!is_fixed(arguments)) OK(cudaStreamSynchronize(nullptr));
    prepare(millisecond);
    if (is_fixed(arguments)) OK(cudaStreamSynchronize(nullptr));
  }
}

SCENARIO(piece_by_piece) {
  constexpr size_t bytes = mebibyte;
  const size_t piece = is_fixed(arguments) ? bytes : 4096;
  warm_up();
  auto* device = static_cast<char*>(device_memory(bytes));
  const auto* host = static_cast<char*>(pinned_memory(bytes));
  for (int i = 0; i < 40; ++i) {
    for (size_t at = 0; at < bytes; at += piece) {
      OK(cudaMemcpyAsync(device + at, host + at, piece, cudaMemcpyHostToDevice, nullptr));
    }
    step(500 * microsecond);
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
  warm_up();
  // A real GPU copies pageable memory far more slowly than the double does.
  std::vector<char> pageable((stretched(1) > 1 ? 12 : 64) * mebibyte);
  void* device = device_memory(pageable.size());
  void* host = pinned_memory(4);
  for (uint64_t i = 0; i < stretched(12); ++i) {
    void* scratch = device_memory(mebibyte);
    launch(Kernel::spin, 2 * millisecond);
    OK(cudaFree(scratch));
    for (int value = 0; value < 5; ++value) {
      prepare(800 * microsecond);
      launch(Kernel::spin, millisecond);
      OK(cudaMemcpyAsync(host, device, 4, cudaMemcpyDeviceToHost, nullptr));
      OK(cudaStreamSynchronize(nullptr));
    }
    OK(cudaMemcpyAsync(device, pageable.data(), pageable.size(), cudaMemcpyHostToDevice, nullptr));
    prepare(millisecond);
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
