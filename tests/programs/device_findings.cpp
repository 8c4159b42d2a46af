// Scenarios for findings on two GPUs, which the doubles have under DOUBLE_DEVICES=2.
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void launch_on(int device, Kernel kernel, uint64_t ns, cudaStream_t stream = nullptr) {
  OK(cudaSetDevice(device));
  launch(kernel, ns, stream);
}

void sync_gpu(int device) {
  OK(cudaSetDevice(device));
  OK(cudaDeviceSynchronize());
}

void warm_up_both() {
  for (const int device : {1, 0}) {
    OK(cudaSetDevice(device));
    warm_up();
  }
}

template <typename Work>
void on_a_thread_for_each(Work work) {
  const auto run = [&](int device) {
    OK(cudaSetDevice(device));
    work(device);
    sync_gpu(device);
  };
  std::thread first(run, 0);
  std::thread second(run, 1);
  first.join();
  second.join();
}

}  // namespace

// Both GPUs run `spin` for 4 times 20 ms, side by side. With `streams`, GPU 1 runs all four at
// once.
SCENARIO(long_kernels_on_both) {
  warm_up_both();
  for (int round = 0; round < 4; ++round) {
    launch_on(0, Kernel::spin, 20 * millisecond);
    OK(cudaSetDevice(1));
    launch(Kernel::spin, 20 * millisecond, arguments.empty() ? nullptr : new_stream());
  }
  sync_gpu(0);
  sync_gpu(1);
}

// GPU 0 gets 5,000 empty kernels. GPU 1's thread syncs after each of its own, which take 50 µs.
SCENARIO(tiny_kernels_beside_syncs) {
  warm_up_both();
  on_a_thread_for_each([](int device) {
    for (int i = 0; i < (device == 0 ? 5000 : 1000); ++i) {
      launch(device == 0 ? Kernel::spin : Kernel::other, device == 0 ? 0 : 50 * microsecond);
      if (device == 1) OK(cudaDeviceSynchronize());
    }
  });
}

// Healthy: GPU 0 gets rounds of 500 kernels of 50 µs, and is never idle in one. The first sync
// after each is of GPU 1, which has nothing to do, and so returns at once.
SCENARIO(sync_of_idle_gpu_first) {
  warm_up_both();
  for (int round = 0; round < 4; ++round) {
    OK(cudaSetDevice(0));
    for (int i = 0; i < 500; ++i) launch(Kernel::spin, 50 * microsecond);
    sync_gpu(1);
    sync_gpu(0);
  }
}

// GPU 1 runs `other` for 200 ms. Meanwhile GPU 0 runs `spin` 100 times for 200 µs, and stands idle
// for 1 ms after each result is read back.
SCENARIO(readbacks_beside_busy_gpu) {
  warm_up_both();
  void* device = device_memory(4);
  void* host = pinned_memory(4);
  for (int i = 0; i < 200; ++i) launch_on(1, Kernel::other, millisecond);
  for (int i = 0; i < 100; ++i) {
    launch_on(0, Kernel::spin, 600 * microsecond);
    OK(cudaMemcpyAsync(host, device, 4, cudaMemcpyDeviceToHost, nullptr));
    OK(cudaStreamSynchronize(nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  sync_gpu(1);
}

// One line allocates 32 MiB of managed memory for each GPU, which takes it once and keeps it for 20
// runs of `touch`. GPU 0's runs are so long that the faults are a small part of the first.
SCENARIO(managed_for_each_gpu) {
  constexpr size_t bytes = 32 * mebibyte;
  warm_up_both();
  on_a_thread_for_each([](int device) {
    void* memory = managed_memory(bytes);
    place_on_host(memory, bytes);
    for (int i = 0; i < 20; ++i) {
      touch_on_gpu(memory, bytes, device == 0 ? 4 * millisecond : 200 * microsecond);
    }
  });
}

// Healthy: 12 managed buffers each go from the host to GPU 0, and on to GPU 1, and never return.
SCENARIO(managed_handed_on) {
  warm_up_both();
  for (int i = 0; i < 12; ++i) {
    void* memory = managed_memory(mebibyte);
    place_on_host(memory, mebibyte);
    for (const int device : {0, 1}) {
      OK(cudaSetDevice(device));
      touch_on_gpu(memory, mebibyte, 2 * millisecond);
      OK(cudaDeviceSynchronize());
    }
  }
}
