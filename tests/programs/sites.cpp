// Calls from known lines. The tests find each line by the comment at its end.
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void* memory = nullptr;

[[gnu::always_inline]] inline void inlined() {
  OK(cudaMalloc(&memory, 2));  // inlined
}

[[gnu::noinline]] void shared_helper(size_t bytes) {
  OK(cudaMalloc(&memory, bytes));  // helper
}

// Its size varies, so it is found through the frame pointer.
[[gnu::noinline]] void in_frame_of(size_t bytes) {
  auto* space = static_cast<volatile char*>(alloca(bytes));
  space[0] = 0;
  OK(cudaMalloc(&memory, 8));  // alloca
  space[0] = 1;
}

[[gnu::noinline]] void recurse(int depth) {
  if (depth > 0) recurse(depth - 1);
  if (depth == 0) OK(cudaMalloc(&memory, 16));  // deep
  asm volatile("");
}

}  // namespace

// The first two are at the same depth and take turns, so only their return addresses differ.
SCENARIO(allocate_from_many_lines) {
  for (size_t i = 0; i < 10; ++i) {
    OK(cudaMalloc(&memory, 1));          // first
    OK(cudaMalloc(&memory, 1));          // second
    OK(cudaMallocManaged(&memory, 64));  // managed
    inlined();
    shared_helper(4);
    shared_helper(4);
    in_frame_of(16 + 64 * (i % 3));
    recurse(static_cast<int>(i) * 20);
    std::thread([] {
      OK(cudaHostAlloc(&memory, 32, 0));  // thread
    }).join();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  OK(cudaFreeHost(memory));
  if (!arguments.empty()) std::raise(SIGKILL);
}

SCENARIO(slow_free_with_lines) {
  warm_up();
  memory = device_memory(mebibyte);
  uint64_t ns = stretched(50 * millisecond);
  void* parameters[] = {&ns};
  const void* kernel = kernel_address(Kernel::other);
  launch(Kernel::spin, 0);
  OK(cudaDeviceSynchronize());
  OK(cudaLaunchKernel(kernel, {1, 1, 1}, {1, 1, 1}, parameters, 0, nullptr));  // launch
  OK(cudaFree(memory));                                                        // free
}

// The second library takes the first's addresses.
SCENARIO(allocate_from_plugins) {
  for (const std::string& path : arguments) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    OK(library == nullptr);
    OK(reinterpret_cast<int (*)()>(dlsym(library, "allocate"))());
    OK(dlclose(library));
  }
}

SCENARIO(allocate_on_a_fiber) {
  warm_up();
  std::vector<char> stack(8 * mebibyte);
  ucontext_t here{}, fiber{};
  OK(getcontext(&fiber));
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  fiber.uc_link = &here;
  makecontext(
      &fiber, [] { shared_helper(4); }, 0);
  OK(swapcontext(&here, &fiber));
}

// Streams are flushed after the last exit handler, and so after all that cutrace does.
SCENARIO(watch_for_children) {
  static volatile sig_atomic_t signals = 0;
  static int forks = 0;
  constexpr auto count_descriptors = [] {
    int count = 0;
    for (int one = 0; one < 256; ++one) count += fcntl(one, F_GETFD) >= 0 ? 1 : 0;
    return count;
  };
  memory = device_memory(1);
  static const int descriptors = count_descriptors();
  std::signal(SIGCHLD, [](int) { signals = 1; });
  OK(pthread_atfork([] { ++forks; }, nullptr, nullptr));
  cookie_io_functions_t at_flush{};
  at_flush.write = [](void*, const char*, size_t bytes) {
    dprintf(STDOUT_FILENO, "signals %d, forks %d, children %d, descriptors %+d\n", signals, forks,
            waitpid(-1, nullptr, WNOHANG | __WALL) >= 0 ? 1 : 0,
            decltype(count_descriptors)()() - descriptors);
    return static_cast<ssize_t>(bytes);
  };
  std::fputc('.', fopencookie(nullptr, "w", at_flush));
}
