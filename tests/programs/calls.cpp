// Scenarios whose calls the tests count.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <thread>

#include "tests/programs/scenario.hpp"

SCENARIO(first_call) {
  void* memory = nullptr;
  std::printf("%lld\n", nanoseconds_of([&] { memory = managed_memory(1024); }));
  OK(cudaFree(memory));
}

SCENARIO(getter_first) {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  std::printf("%lld\n", nanoseconds_of([] { OK(cudaFree(managed_memory(1024))); }));
  cudaDeviceProp properties{};
  OK(cudaGetDeviceProperties(&properties, 0));
  for (int i = 0; i < 10; ++i) OK(cudaGetDevice(&count));
}

// 2 chevrons, 3 plain, 4 extended, 5 cooperative, and 6 of a graph that 3 more were captured into.
SCENARIO(launches) {
  cudaStream_t stream = new_stream();
  uint64_t ns = 1000;
  void* parameters[] = {&ns};
  const void* spin = kernel_address(Kernel::spin);
  const dim3 one{1, 1, 1};
  for (int i = 0; i < 2; ++i) launch(Kernel::other, ns);
  for (int i = 0; i < 3; ++i) OK(cudaLaunchKernel(spin, one, one, parameters, 0, nullptr));
  OK(cudaStreamSynchronize(nullptr));
  const cudaLaunchConfig_t config{one, one, 0, stream, nullptr, 0};
  for (int i = 0; i < 4; ++i) OK(cudaLaunchKernelExC(&config, spin, parameters));
  for (int i = 0; i < 5; ++i)
    OK(cudaLaunchCooperativeKernel(spin, one, one, parameters, 0, stream));
  cudaGraphExec_t graph = new_graph(stream, ns);
  for (int i = 0; i < 6; ++i) OK(cudaGraphLaunch(graph, stream));
  OK(cudaStreamSynchronize(stream));
  OK(cudaFree(managed_memory(1024)));
}

SCENARIO(transfers) {
  void* device = device_memory(4096);
  void* host = pinned_memory(4096);
  OK(cudaMemset(device, 1, 4096));
  OK(cudaMemcpy(device, host, 1024, cudaMemcpyHostToDevice));
  for (int i = 0; i < 2; ++i) OK(cudaMemcpy(host, device, 4096, cudaMemcpyDeviceToHost));
}

// Prints all that a program can see of its calls, to compare with an untraced run.
SCENARIO(errors) {
  const auto show = [](const char* what, auto call) {
    errno = EDOM;
    const int result = call();
    const int error_number = errno;
    std::printf("%s: %d, errno %d, last error %d\n", what, result, error_number,
                cudaGetLastError());
  };
  void* memory = managed_memory(1024);
  warm_up();
  show("free", [&] { return cudaFree(memory); });
  show("double free", [&] { return cudaFree(memory); });
  show("wild free", [&] { return cudaFree(&memory); });
  show("null free", [] { return cudaFree(nullptr); });
  show("bad flags", [&] { return cudaMallocManaged(&memory, 1024, 0x70); });
  show("too large", [&] { return cudaMalloc(&memory, size_t{1} << 50); });
  show("sync", [] { return cudaStreamSynchronize(nullptr); });
  launch(Kernel::spin, 200 * millisecond);
  show("query", [] { return cudaStreamQuery(nullptr); });
  OK(cudaDeviceSynchronize());
}

// For a machine with no driver.
SCENARIO(no_driver) {
  void* memory = nullptr;
  const int results[] = {cudaMallocManaged(&memory, 1024), cudaMallocManaged(&memory, 1024),
                         cudaStreamSynchronize(nullptr), cudaFree(nullptr)};
  std::printf("%s\n", cudaGetErrorName(static_cast<cudaError_t>(results[0])));
}

// THREADS ROUNDS [clock]: in each round a thread launches 99 kernels and a graph, then syncs. With
// `clock`, it ends by printing the nanoseconds of processor time that it has taken.
SCENARIO(busy_threads) {
  warm_up();
  std::vector<std::thread> threads(std::stoul(arguments.at(0)));
  const unsigned long rounds = std::stoul(arguments.at(1));
  for (std::thread& thread : threads) {
    cudaStream_t stream = new_stream();
    thread = std::thread([=, graph = new_graph(stream, 0)] {
      for (unsigned long round = 0; round < rounds; ++round) {
        for (int i = 0; i < 99; ++i) launch(Kernel::spin, 0, stream);
        OK(cudaGraphLaunch(graph, stream));
        OK(cudaStreamSynchronize(stream));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (arguments.size() > 2) std::printf("%ld\n", std::clock() * (1'000'000'000 / CLOCKS_PER_SEC));
}

// Each thread's last sync waits for a long kernel.
SCENARIO(launch_from_threads) {
  OK(cudaFree(nullptr));
  std::vector<std::thread> threads(std::stoul(arguments.at(0)));
  std::atomic<size_t> started{0};
  for (std::thread& thread : threads) {
    thread = std::thread([&, stream = new_stream()] {
      for (int i = 1; i <= 3000; ++i) {
        launch(Kernel::spin, i == 3000 ? stretched(30 * millisecond) : 0, stream);
        for (started += i == 1 ? 1 : 0; started < threads.size();) std::this_thread::yield();
        OK(cudaStreamSynchronize(stream));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// KIND ROUNDS [growing] [once]: launch + sync at each live count, and again at 0 unless `once`.
SCENARIO(sweep) {
  const auto has = [&](const char* word) {
    return std::count(arguments.begin(), arguments.end(), word) > 0;
  };
  cudaStream_t stream = new_stream();
  std::vector<size_t> counts{0, 1, 5, 10, 50, 200, 500, 1000};
  if (!has("once")) counts.push_back(0);
  std::vector<void*> held;
  for (const size_t count : counts) {
    while (held.size() < count)
      held.push_back(has("pinned") ? pinned_memory(1024) : managed_memory(1024));
    for (; held.size() > count; held.pop_back()) {
      OK(has("pinned") ? cudaFreeHost(held.back()) : cudaFree(held.back()));
    }
    const uint64_t ns = 2 * microsecond + (has("growing") ? 100 * count : 0);
    for (int round = std::stoi(arguments.at(1)); round > 0; --round) {
      launch(Kernel::spin, ns, stream);
      OK(cudaStreamSynchronize(stream));
    }
  }
}
