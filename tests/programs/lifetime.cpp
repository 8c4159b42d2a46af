// Scenarios about how a process starts, forks and ends.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void allocate_and_free(int times) {
  for (int i = 0; i < times; ++i) OK(cudaFree(device_memory(1024)));
}

void expect_clean_exit(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT(0, status);
}

// Made before main and destroyed after CUDA has shut down.
struct Global {
  Global() {
    if (std::getenv("SCENARIO_USES_GLOBAL") != nullptr) memory = managed_memory(1024);
  }
  ~Global() {
    if (memory != nullptr) std::printf("free in a static destructor: %d\n", cudaFree(memory));
  }
  void* memory = nullptr;
} global;

}  // namespace

SCENARIO(nothing) {}

// COUNT: allocates and frees that many times.
SCENARIO(churn) { allocate_and_free(std::stoi(arguments.at(0))); }

// HOW: ends that way with 2 allocations live, 10 kernels long done, and 1 kernel and 1 sync open.
SCENARIO(die) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  managed_memory(1000);
  managed_memory(2000);
  for (int i = 0; i < 10; ++i) launch(Kernel::spin, microsecond);
  OK(cudaDeviceSynchronize());
  std::puts("about to end");
  std::fflush(stdout);
  const std::string& how = arguments.at(0);
  if (how == "assert") {
    usleep(500'000);
    launch(Kernel::fail, 0);
    std::printf("sync: %d\n", cudaDeviceSynchronize());
    std::exit(9);
  }
  usleep(300'000);
  std::thread([] {
    launch(Kernel::spin, 1500 * millisecond);
    cudaStreamSynchronize(nullptr);
    pause();
  }).detach();
  usleep(300'000);
  if (how == "_exit") _exit(7);
  if (how == "abort") std::abort();
  if (how == "segfault") std::raise(SIGSEGV);
  std::raise(how == "interrupt" ? SIGINT : SIGKILL);
}

// Exits while another thread is inside a free that waits for a long kernel. Prints the clock
// before the exit handlers of CUDA and the tracer, and after them.
SCENARIO(exit_during_free) {
  std::atexit(print_clock);
  warm_up();
  std::thread([memory = device_memory(1024)] {
    launch(Kernel::spin, 2000 * millisecond);
    cudaFree(memory);
    pause();
  }).detach();
  usleep(300'000);
  print_clock();
}

// Holds one allocation until standard input closes, then allocates and frees 20,000 times.
SCENARIO(wait_for_input) {
  managed_memory(1024);
  std::puts("ready");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  allocate_and_free(20'000);
}

// The parent allocates 3 times, and a child that was forked before CUDA started 5 times.
SCENARIO(fork_first) {
  const pid_t child = fork();
  allocate_and_free(child == 0 ? 5 : 3);
  if (child != 0) expect_clean_exit(child);
}

// Forks 20 children while another thread makes 2,000 launches. Only the first child calls CUDA.
SCENARIO(fork_while_busy) {
  warm_up();
  std::thread busy([stream = new_stream()] {
    for (int i = 0; i < 2000; ++i) {
      launch(Kernel::spin, 0, stream);
      OK(cudaStreamSynchronize(stream));
    }
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      void* memory = nullptr;
      if (i == 0) std::printf("in the child: %d\n", cudaMallocManaged(&memory, 1024));
      std::fflush(stdout);
      i % 2 == 0 ? std::exit(0) : _exit(0);
    }
    expect_clean_exit(child);
  }
  busy.join();
}

// HOW PROGRAM: allocates 3 times, and starts PROGRAM to allocate 5 times.
SCENARIO(start_another) {
  allocate_and_free(3);
  const char* words[] = {arguments.at(1).c_str(), "churn", "5", nullptr};
  char* const* argv = const_cast<char* const*>(words);
  pid_t child = 0;
  if (arguments[0] == "posix_spawn") {
    OK(posix_spawn(&child, argv[0], nullptr, nullptr, argv, environ));
  } else if (arguments[0] == "exec" || (child = vfork()) == 0) {  // NOLINT: vfork is under test
    execv(argv[0], argv);
    _exit(71);
  }
  expect_clean_exit(child);
}

// Each of 3 threads frees from a thread_local's destructor and from a key's.
SCENARIO(exiting_threads) {
  struct Holder {
    void* memory = managed_memory(1024);
    ~Holder() { cudaFree(memory); }
  };
  allocate_and_free(1);
  pthread_key_t key{};
  pthread_key_create(&key, [](void* memory) { cudaFree(memory); });
  for (int i = 0; i < 3; ++i) {
    std::thread([key] {
      thread_local const Holder holder;
      pthread_setspecific(key, managed_memory(1024));
    }).join();
  }
}

// CUDA may refuse a call from a host function, but it must not hang.
SCENARIO(host_function) {
  cudaStream_t stream = new_stream();
  OK(cudaLaunchHostFunc(
      stream, [](void*) { std::printf("in a host function: %d\n", cudaFree(nullptr)); }, nullptr));
  OK(cudaStreamSynchronize(stream));
}

// The strictest kind of capture, held open across several of the tracer's flushes.
SCENARIO(slow_capture) {
  warm_up();
  cudaStream_t stream = new_stream();
  launch(Kernel::other, 0, stream);
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch(Kernel::spin, 0, stream);
  usleep(350'000);
  launch(Kernel::spin, 0, stream);
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
}

// COUNT AT_ONCE: that many threads each launch and sync once, so many at a time.
SCENARIO(many_threads) {
  cudaStream_t stream = new_stream();
  const int at_once = std::stoi(arguments.at(1));
  for (int left = std::stoi(arguments.at(0)); left > 0; left -= at_once) {
    std::atomic<int> done{0};
    std::vector<std::thread> threads(static_cast<size_t>(at_once));
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        launch(Kernel::spin, 0, stream);
        OK(cudaStreamSynchronize(stream));
        for (++done; done < at_once;) usleep(200);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

// FILE: after CUDA has started, changes folder, and makes descriptors 2 to 63 all that file.
SCENARIO(take_descriptors) {
  allocate_and_free(1);
  for (int descriptor = 2; descriptor < 1024; ++descriptor) close(descriptor);
  for (int descriptor = 2; descriptor < 64; ++descriptor) {
    EXPECT(descriptor, open(arguments.at(0).c_str(), O_RDWR | O_CREAT, 0600));
  }
  OK(chdir("/"));
  allocate_and_free(20'000);
}

SCENARIO(print_environment) {
  allocate_and_free(1);
  for (char** variable = environ; *variable != nullptr; ++variable) std::puts(*variable);
}
