// Programs that a tracer could hang or crash: by its locks, its use of stack, or its address space.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <clocale>
#include <cstring>
#include <deque>
#include <functional>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

// Only the doubles take a name for a kernel.
void launch_named(const std::string& symbol, cudaStream_t stream = nullptr) {
  static auto* const names = new std::deque<std::string>;  // CUPTI's double reads them at exit
  uint64_t ns = 0;
  void* parameters[] = {&ns};
  OK(cudaLaunchKernel(names->emplace_back(symbol).c_str(), {1, 1, 1}, {1, 1, 1}, parameters, 0,
                      stream));
}

// Runs a step on a painted stack, and prints how deep it went.
void print_stack_use(const char* name, bool on_fiber, const std::function<void()>& step) {
  constexpr size_t bytes = size_t{1} << 20;
  constexpr char paint = 0x5a;
  auto* stack = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(stack, paint, bytes);
  static const std::function<void()>* wanted = nullptr;
  static char* start = nullptr;
  wanted = &step;
  static constexpr auto run = [] {
    start = static_cast<char*>(__builtin_frame_address(0));
    (*wanted)();
  };
  if (on_fiber) {
    ucontext_t fiber{}, caller{};
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, bytes};
    fiber.uc_link = &caller;
    makecontext(&fiber, run, 0);
    swapcontext(&caller, &fiber);
  } else {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, bytes);
    pthread_t thread{};
    OK(pthread_create(
        &thread, &attributes, [](void*) -> void* { return run(), nullptr; }, nullptr));
    pthread_join(thread, nullptr);
  }
  const char* deepest = std::find_if(stack, start, [](char byte) { return byte != paint; });
  std::printf("%s %td\n", name, start - deepest);
}

}  // namespace

// COUNT: forks that often while other threads do what makes the tracer take the C library's locks.
// Each child then takes those locks. With a second argument, half of them run the exit handlers.
SCENARIO(fork_beside_locks) {
  warm_up();
  std::atomic<bool> done{false};
  std::thread looker([&, driver = dlopen("libcuda.so.1", RTLD_NOW)] {
    while (!done) EXPECT(1, dlsym(driver, "cuLaunchKernel") != nullptr);
  });
  std::thread launcher([&, stream = new_stream()] {
    while (!done) {
      std::thread([&] {
        launch(Kernel::spin, 0, stream);
        OK(cudaStreamSynchronize(stream));
      }).join();
    }
  });
  for (int left = std::stoi(arguments.at(0)); left > 0; --left) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      const bool loaded = dlopen("libresolv.so.2", RTLD_NOW) != nullptr;
      std::setlocale(LC_ALL, "C.UTF-8");
      left % 2 == 0 && arguments.size() > 1 ? std::exit(loaded ? 0 : 1) : _exit(loaded ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT(0, status);
  }
  done = true;
  looker.join();
  launcher.join();
}

// thread|fiber: prints how much stack each of the tracer's slow paths takes. For the doubles.
SCENARIO(stack_use) {
  const bool on_fiber = arguments.at(0) == "fiber";
  std::string nested = "_Z4deepI";
  for (int i = 0; i < 250; ++i) nested += "1wI";
  nested += "c" + std::string(251, 'E') + "vm";
  const std::string pointers = "_Z4many" + std::string(1000, 'P') + "i";
  const std::string in_graph = nested + "m", huge(100'000, 'k');
  cudaStream_t stream = nullptr;
  const auto measure = [&](const char* name, const std::function<void()>& step) {
    print_stack_use(name, on_fiber, step);
  };
  measure("start", [&] { stream = new_stream(); });
  measure("nested", [&] { launch_named(nested); });
  measure("pointers", [&] { launch_named(pointers); });
  measure("huge", [&] { launch_named(huge); });
  measure("graph", [&] {
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    launch_named(in_graph, stream);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
  });
  measure("memory", [] { OK(cudaFree(device_memory(1024))); });
  measure("error", [] { EXPECT(1, cudaFree(reinterpret_cast<void*>(8))); });
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  measure("look_up", [&] { EXPECT(1, dlsym(driver, "cuMemAlloc_v2") != nullptr); });
  measure("growth", [] {
    for (int i = 0; i < 30'000; ++i) launch(Kernel::spin, 0);
  });
}

// BYTES: exits from a fiber that has no more stack than that.
SCENARIO(exit_from_fiber) {
  warm_up();
  constexpr size_t guard = size_t{1} << 20;
  const size_t bytes = std::stoul(arguments.at(0));
  auto* memory = static_cast<char*>(
      mmap(nullptr, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  OK(mprotect(memory + guard, bytes, PROT_READ | PROT_WRITE));
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {memory + guard, 0, bytes};
  makecontext(
      &fiber, [] { std::exit(0); }, 0);
  setcontext(&fiber);
}

// COUNT LENGTH: that many kernels with names that long, and then a free that waits for one more.
// For the doubles.
SCENARIO(many_kernels) {
  for (int i = std::stoi(arguments.at(0)); i > 0; --i) {
    launch_named("jit" + std::to_string(i) + std::string(std::stoul(arguments.at(1)), '_'));
    if (i % 100 == 1) OK(cudaDeviceSynchronize());
  }
  void* memory = device_memory(256);
  launch(Kernel::other, 1000 * millisecond);
  OK(cudaFree(memory));
}

// Starts CUDA, and prints how many MiB of addresses it can still get.
SCENARIO(take_address_space) {
  warm_up();
  usleep(300'000);
  std::vector<void*> pieces;
  pieces.reserve(1 << 16);
  while (pieces.size() < pieces.capacity()) {
    void* piece = mmap(nullptr, mebibyte, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (piece == MAP_FAILED) break;
    pieces.push_back(piece);
  }
  for (void* piece : pieces) munmap(piece, mebibyte);
  std::printf("%zu\n", pieces.size());
}

// STATUS: leaves through _exit just after its last kernels.
SCENARIO(leave_at_once) {
  warm_up();
  _exit(std::stoi(arguments.at(0)));
}

// ROUNDS THREADS: each thread makes a graph of its own, and replays it after every 999 launches.
SCENARIO(launches_beside_graphs) {
  warm_up();
  std::vector<std::thread> threads(std::stoul(arguments.at(1)));
  for (std::thread& thread : threads) {
    thread = std::thread([rounds = std::stoi(arguments.at(0))] {
      cudaStream_t stream = new_stream();
      cudaGraphExec_t graph = new_graph(stream, 0);
      for (int round = 0; round < rounds; ++round) {
        for (int i = 0; i < 999; ++i) launch(Kernel::spin, 0, stream);
        OK(cudaGraphLaunch(graph, stream));
        OK(cudaStreamSynchronize(stream));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}
