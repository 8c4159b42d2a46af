// Scenarios for two GPUs, which the doubles have under DOUBLE_DEVICES=2. Unless one says otherwise,
// GPU 0 runs `spin` and GPU 1 runs `other`, so a culprit's name tells its device. Each begins with
// one empty launch of that kernel and one cudaDeviceSynchronize on each GPU.
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

constexpr Kernel kernel_of[] = {Kernel::spin, Kernel::other};

// Leaves GPU 0 current. GPU 1 starts first, so that no context's id follows from its ordinal.
void start_both() {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  if (count < 2) {
    std::fprintf(stderr, "this scenario needs two GPUs, and the machine has %d\n", count);
    std::exit(77);
  }
  for (const int device : {1, 0}) {
    OK(cudaSetDevice(device));
    launch(kernel_of[device], 0);
    OK(cudaDeviceSynchronize());
  }
}

// Takes a step with GPU 1 current, and goes back to GPU 0.
template <typename Step>
void on_second(Step&& step) {
  OK(cudaSetDevice(1));
  step();
  OK(cudaSetDevice(0));
}

void sync_second() {
  on_second([] { OK(cudaDeviceSynchronize()); });
}

// An event of GPU 1, behind a kernel there.
cudaEvent_t event_behind_second(uint64_t ns) {
  cudaEvent_t event = nullptr;
  on_second([&] {
    cudaStream_t stream = new_stream();
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    launch(Kernel::other, ns, stream);
    OK(cudaEventRecord(event, stream));
  });
  return event;
}

// Without it, a real driver moves the bytes through the host.
void allow_peer_access() {
  int can = 0;
  OK(cudaDeviceCanAccessPeer(&can, 0, 1));
  if (can == 0) return;
  OK(cudaDeviceEnablePeerAccess(1, 0));
  on_second([] { OK(cudaDeviceEnablePeerAccess(0, 0)); });
}

}  // namespace

// 10 rounds of 10 ms on GPU 0 and 30 ms on GPU 1, side by side. GPU 0 is busy for 100 ms and GPU 1
// for 300. Each round's cudaStreamSynchronize waits 10 ms for `spin`, and its cudaDeviceSynchronize
// 20 ms for `other`. GPU 0 is left with 1 MiB, and GPU 1 with 2 MiB.
SCENARIO(one_thread_two_gpus) {
  start_both();
  device_memory(mebibyte);
  on_second([] { device_memory(2 * mebibyte); });
  for (int round = 0; round < 10; ++round) {
    launch(Kernel::spin, 10 * millisecond);
    on_second([] { launch(Kernel::other, 30 * millisecond); });
    OK(cudaStreamSynchronize(nullptr));
    sync_second();
  }
}

// Each thread frees 5 times behind its own kernel: 20 ms on GPU 0, and 50 ms on GPU 1. So the frees
// of 1 MiB wait 100 ms in all for `spin`, and those of 2 MiB wait 250 ms for `other`.
SCENARIO(thread_for_each_gpu) {
  start_both();
  const auto work = [](int device, size_t bytes, uint64_t ns) {
    OK(cudaSetDevice(device));
    for (int round = 0; round < 5; ++round) {
      void* memory = device_memory(bytes);
      launch(kernel_of[device], ns);
      OK(cudaFree(memory));
    }
  };
  std::thread first(work, 0, mebibyte, 20 * millisecond);
  std::thread second(work, 1, 2 * mebibyte, 50 * millisecond);
  first.join();
  second.join();
}

// free|sync [ending]: a cudaFree or cudaDeviceSynchronize on GPU 0 waits 100 ms for `spin`, and not
// at all for `other`, which runs for 300 ms. With `ending` that runs for 90, and so ends in the
// call. Then a cudaStreamSynchronize on GPU 1 waits for what is left of it.
SCENARIO(wait_beside_other_gpu) {
  start_both();
  void* memory = device_memory(mebibyte);
  on_second([&] { launch(Kernel::other, (arguments.size() > 1 ? 90 : 300) * millisecond); });
  launch(Kernel::spin, 100 * millisecond);
  OK(arguments.at(0) == "free" ? cudaFree(memory) : cudaDeviceSynchronize());
  on_second([] { OK(cudaStreamSynchronize(nullptr)); });
}

// With GPU 0 current and busy for 300 ms, frees memory of GPU 1. That waits 100 ms for `other`.
SCENARIO(free_of_other_gpu) {
  start_both();
  void* memory = nullptr;
  on_second([&] { memory = device_memory(mebibyte); });
  launch(Kernel::spin, 300 * millisecond);
  on_second([] { launch(Kernel::other, 100 * millisecond); });
  OK(cudaFree(memory));
  OK(cudaDeviceSynchronize());
}

// A stream of GPU 0 waits for an event of GPU 1. Its cudaStreamSynchronize takes 110 ms: 100 for
// `other`, during which GPU 0 is idle, and then 10 for `spin`.
SCENARIO(sync_through_other_gpu) {
  start_both();
  cudaStream_t stream = new_stream();
  OK(cudaStreamWaitEvent(stream, event_behind_second(100 * millisecond), 0));
  launch(Kernel::spin, 10 * millisecond, stream);
  OK(cudaStreamSynchronize(stream));
}

// stream|event: with GPU 0 current and busy for 300 ms, a cudaStreamSynchronize or
// cudaEventSynchronize waits 100 ms for `other` on GPU 1. A cudaDeviceSynchronize waits the rest.
SCENARIO(sync_of_other_gpu) {
  start_both();
  cudaStream_t stream = nullptr;
  on_second([&] { stream = new_stream(); });
  launch(Kernel::spin, 300 * millisecond);
  if (arguments.at(0) == "event") {
    OK(cudaEventSynchronize(event_behind_second(100 * millisecond)));
  } else {
    on_second([&] { launch(Kernel::other, 100 * millisecond, stream); });
    OK(cudaStreamSynchronize(stream));
  }
  OK(cudaDeviceSynchronize());
}

// Both copies run on GPU 0. cudaMemcpyPeerAsync sends 64 MiB to GPU 1, and a cudaStreamSynchronize
// waits for that. cudaMemcpyPeer brings 32 MiB back behind 100 ms of `other`: it returns at once,
// and the cudaDeviceSynchronize on GPU 0 waits for the kernel and then for the copy.
SCENARIO(peer_copies) {
  constexpr size_t bytes = 64 * mebibyte;
  start_both();
  allow_peer_access();
  void* first = device_memory(bytes);
  void* second = nullptr;
  on_second([&] { second = device_memory(bytes); });
  cudaStream_t stream = new_stream();
  OK(cudaMemcpyPeerAsync(second, 1, first, 0, bytes, stream));
  OK(cudaStreamSynchronize(stream));
  on_second([] { launch(Kernel::other, 100 * millisecond); });
  OK(cudaMemcpyPeer(first, 0, second, 1, bytes / 2));
  OK(cudaDeviceSynchronize());
}

// GPU 1 runs one kernel of 2 s. Meanwhile GPU 0 gets 20,000 empty ones, and waits for each launch:
// it is launch-bound, though some GPU is always busy. On the doubles, DOUBLE_BASE_NS is a launch's
// cost.
SCENARIO(launch_bound_beside_busy_gpu) {
  start_both();
  on_second([] { launch(Kernel::other, 2000 * millisecond); });
  for (int i = 0; i < 20'000; ++i) launch(Kernel::spin, 0);
  OK(cudaDeviceSynchronize());
  sync_second();
}

// The GPUs take 20 turns at 4 MiB of managed memory, GPU 0 first, with the kernel `touch`. It moves
// once from the host to GPU 0, 10 times from there to GPU 1, 9 times back, and never to the host.
// The doubles give one fault and one move for each turn.
SCENARIO(managed_between_gpus) {
  constexpr size_t bytes = 4 * mebibyte;
  start_both();
  void* memory = managed_memory(bytes);
  place_on_host(memory, bytes);
  for (int turn = 0; turn < 20; ++turn) {
    OK(cudaSetDevice(turn % 2));
    touch_on_gpu(memory, bytes, 100 * microsecond);
    OK(cudaDeviceSynchronize());
  }
  OK(cudaFree(memory));
}
