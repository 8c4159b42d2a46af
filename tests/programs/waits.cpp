// Scenarios in which a call waits for the GPU, and controls in which it only seems to.
#include <csignal>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

const uint64_t long_ns = stretched(100 * millisecond);

// Frees device memory right after `start_work`.
template <typename StartWork>
void free_after(StartWork&& start_work) {
  warm_up();
  void* memory = device_memory(mebibyte);
  start_work();
  OK(cudaFree(memory));
  OK(cudaDeviceSynchronize());
}

void copy_behind_kernel(cudaStream_t stream) {
  void* device = device_memory(4096);
  void* host = pinned_memory(4096);
  warm_up();
  launch(Kernel::spin, long_ns, stream);
  OK(cudaMemcpy(host, device, 4096, cudaMemcpyDeviceToHost));
  OK(cudaDeviceSynchronize());
}

}  // namespace

SCENARIO(free_behind_kernel) {
  free_after([] { launch(Kernel::spin, long_ns); });
}

SCENARIO(free_behind_other_stream) {
  free_after([] { launch(Kernel::spin, long_ns, new_stream()); });
}

SCENARIO(free_behind_other_thread) {
  free_after([] { std::thread([] { launch(Kernel::spin, long_ns, new_stream()); }).join(); });
}

SCENARIO(free_behind_two_kernels) {
  free_after([] {
    launch(Kernel::other, long_ns / 2);
    launch(Kernel::spin, long_ns);
  });
}

SCENARIO(free_behind_graph) {
  free_after([] {
    cudaStream_t stream = new_stream();
    OK(cudaGraphLaunch(new_graph(stream, long_ns / 3), stream));
  });
}

SCENARIO(free_behind_copy) {
  free_after([] {
    constexpr size_t bytes = 128 * mebibyte;
    void* host = pinned_memory(bytes);
    void* device = device_memory(bytes);
    cudaStream_t stream = new_stream();
    for (uint64_t i = 0; i < stretched(20); ++i)
      OK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream));
  });
}

// Another thread keeps launching, and is held up by each free.
SCENARIO(free_beside_busy_thread) {
  warm_up();
  cudaStream_t stream = new_stream();
  std::thread launcher([busy = new_stream()] {
    for (int i = 0; i < 5000; ++i) {
      launch(Kernel::other, 0, busy);
      OK(cudaStreamSynchronize(busy));
    }
  });
  for (int i = 0; i < 5; ++i) {
    void* memory = device_memory(mebibyte);
    launch(Kernel::spin, long_ns, stream);
    OK(cudaFree(memory));
  }
  launcher.join();
}

// BLOCKS THREADS SHARED_BYTES: a free behind two launches of that shape, 20 ms each.
SCENARIO(free_behind_grid) {
  warm_up();
  void* memory = device_memory(1024);
  uint64_t ns = 20 * millisecond;
  void* parameters[] = {&ns};
  const auto size = [&](size_t index) {
    return static_cast<unsigned>(std::stoul(arguments.at(index)));
  };
  for (int i = 0; i < 2; ++i) {
    OK(cudaLaunchKernel(kernel_address(Kernel::spin), size(0), size(1), parameters, size(2),
                        nullptr));
  }
  OK(cudaFree(memory));
}

SCENARIO(free_after_sync) {
  free_after([] {
    launch(Kernel::spin, long_ns);
    OK(cudaStreamSynchronize(nullptr));
  });
}

// Pinning takes long enough for the kernel to end meanwhile, but does not wait for it.
SCENARIO(slow_call_overlaps_kernel) {
  warm_up();
  launch(Kernel::spin, 10 * millisecond);
  pinned_memory(256 * mebibyte);
  OK(cudaDeviceSynchronize());
}

SCENARIO(copy_behind_blocking_stream) { copy_behind_kernel(new_stream(cudaStreamDefault)); }

SCENARIO(copy_beside_non_blocking_stream) { copy_behind_kernel(new_stream()); }

// The stream's own kernel is short, but it waits through an event for a long one.
SCENARIO(sync_through_event) {
  warm_up();
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  cudaEvent_t event = nullptr;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  launch(Kernel::spin, long_ns, first);
  OK(cudaEventRecord(event, first));
  OK(cudaStreamWaitEvent(second, event, 0));
  launch(Kernel::other, long_ns / 10, second);
  OK(cudaStreamSynchronize(second));
}

// The longer kernel is on a stream that the sync does not wait for.
SCENARIO(sync_beside_longer_kernel) {
  warm_up();
  cudaStream_t unrelated = new_stream();
  cudaStream_t stream = new_stream();
  launch(Kernel::other, 2 * long_ns, unrelated);
  launch(Kernel::spin, long_ns, stream);
  OK(cudaStreamSynchronize(stream));
  OK(cudaDeviceSynchronize());
}

// device|managed: a blocking copy from such memory to the device's, behind a kernel of 1.5 s. Then
// it is killed, or with a second argument, frees something.
SCENARIO(copy_on_device) {
  warm_up();
  void* to = device_memory(4096);
  void* from = arguments.at(0) == "managed" ? managed_memory(4096) : device_memory(4096);
  launch(Kernel::spin, 1500 * millisecond);
  OK(cudaMemcpy(to, from, 4096, cudaMemcpyDefault));
  if (arguments.size() == 1) std::raise(SIGKILL);
  OK(cudaFree(to));
}

SCENARIO(free_array) {
  warm_up();
  const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
  cudaArray_t array = nullptr;
  OK(cudaMallocArray(&array, &format, 64, 64, 0));
  launch(Kernel::spin, 1000 * millisecond);
  OK(cudaFreeArray(array));
}

// CUDA 13 has dropped it, but the doubles have it.
extern "C" [[gnu::weak]] cudaError_t cudaThreadSynchronize();

SCENARIO(old_sync) {
  warm_up();
  launch(Kernel::spin, 1000 * millisecond);
  OK(cudaThreadSynchronize());
}

#if CUDART_VERSION >= 13000
// One call that makes 3 copies of 100, 200 and 300 bytes.
SCENARIO(batch_copy) {
  auto* memory = static_cast<char*>(device_memory(mebibyte));
  void* to[] = {memory, memory + 8192, memory + 16384};
  const void* from[] = {memory + 4096, memory + 12288, memory + 20480};
  const size_t sizes[] = {100, 200, 300};
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  size_t first = 0;
  OK(cudaMemcpyBatchAsync(to, from, sizes, 3, &attributes, &first, 1, new_stream()));
  OK(cudaDeviceSynchronize());
}
#endif
