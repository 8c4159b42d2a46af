// Scenarios for the sampler. Most go on until their input ends, so that a test can wait for what it
// expects to see. Each thread that matters prints its role and its id.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <thread>

#include "tests/programs/crew.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static int nvtxRangePushA(const char*) { return 0; }
#endif

namespace {

// One line of source, with no call in it.
#define COMPUTE(rounds) \
  for (uint64_t round = 0; round < (rounds); ++round) asm volatile("")

[[gnu::noinline]] void remesh() {
  COMPUTE(3'000'000);  // computes
}

// It has a frame pointer, which the kernel does not tell for a blocked thread.
[[gnu::noinline, gnu::optimize("no-omit-frame-pointer")]] void nap() {
  timespec length{0, 30 * millisecond};
  asm volatile("" : : "r"(&length) : "memory");
  syscall(SYS_nanosleep, &length, nullptr);  // sleeps
}

void keep_to_one_core() {
  cpu_set_t cores;
  sched_getaffinity(getpid(), sizeof cores, &cores);
  size_t first = 0;
  while (!CPU_ISSET(first, &cores)) ++first;
  CPU_ZERO(&cores);
  CPU_SET(first, &cores);
  OK(sched_setaffinity(0, sizeof cores, &cores));
}

void run_plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  reinterpret_cast<void (*)()>(dlsym(library, "work"))();
  dlclose(library);
}

bool has_samplers_descriptor() {
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const std::string file = std::filesystem::read_symlink(entry, gone);
    if (file.ends_with("[perf_event]") || file.find("/task/") != std::string::npos) return true;
  }
  return false;
}

bool has_perf_mapping() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with("[perf_event]")) return true;
  }
  return false;
}

}  // namespace

SCENARIO(states) {
  warm_up();
  std::mutex lock;
  std::vector<char> buffer(mebibyte);
  Crew crew;
  const std::lock_guard held(lock);
  announce("main");
  crew.add("computes", [] {
    thread_local const int depth = nvtxRangePushA("meshing");
    remesh();  // calls remesh
    asm volatile("" : : "r"(depth));
  });
  crew.add("sleeps", [] {
    nap();  // calls nap
    asm volatile("");
  });
  crew.add("parks", [&] {
    lock.lock();  // parks
    lock.unlock();
  });
  crew.add("fills", [&] {
    std::memset(buffer.data(), 1, buffer.size());  // fills
    asm volatile("" : : : "memory");
  });
  crew.add(
      "bystander", [] { usleep(1000); }, false);
  crew.serve();
}

SCENARIO(crowded_core) {
  warm_up();
  Crew crew;
  for (const char* role : {"first", "second"}) {
    crew.add(role, [] {
      keep_to_one_core();
      remesh();
    });
  }
  crew.serve();
}

SCENARIO(long_calls) {
  warm_up();
  Crew crew;
  crew.add("waits", [] {
    launch(Kernel::spin, 100 * millisecond);
    OK(cudaStreamSynchronize(nullptr));
    nap();
  });
  crew.serve();
}

// The GPU waits while the host computes.
SCENARIO(solver) {
  warm_up();
  Crew crew;
  crew.add("solves", [] {
    remesh();
    step();
    usleep(500);
  });
  crew.serve();
}

SCENARIO(launches) {
  warm_up();
  Crew crew;
  crew.add("launches", step);
  crew.serve();
}

// The sampler shares the core, and looks at all the sleepers while the launching thread waits.
SCENARIO(launches_on_one_core) {
  keep_to_one_core();
  warm_up();
  Crew crew;
  for (int sleeper = 0; sleeper < 40; ++sleeper) crew.add("sleeps", [] { usleep(200'000); });
  crew.add("launches", step);
  crew.serve();
}

SCENARIO(xla_pool) {
  warm_up();
  Crew crew;
  crew.add("emits", [] {
    [[maybe_unused]] thread_local const int depth =
        nvtxRangePushA("TSL:XlaEmitLlvmIr:#module=step#");
    remesh();
  });
  crew.serve();
}

// Loads, runs and unloads each library in turn.
SCENARIO(plugins) {
  warm_up();
  Crew crew;
  crew.add("loads", [&] {
    for (const std::string& path : arguments) run_plugin(path);
  });
  crew.serve();
}

// One thread keeps the dynamic linker's lock, and only then does another begin to work.
SCENARIO(linker_locked) {
  warm_up();
  static std::atomic<bool> is_locked{false};
  Crew crew;
  crew.add("works", [] { is_locked ? nap() : void(usleep(1000)); });
  crew.add("locks", [] {
    usleep(100'000);
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void*) {
          is_locked = true;
          while (!input_has_ended) usleep(1000);
          return 1;
        },
        nullptr);
  });
  crew.serve();
}

SCENARIO(many_threads) {
  warm_up();
  std::mutex lock;
  Crew crew;
  const std::lock_guard held(lock);
  for (int i = arguments.empty() ? 200 : std::stoi(arguments[0]); i-- > 0;) {
    crew.add(std::to_string(i), [&] { const std::lock_guard waits(lock); });
  }
  crew.add("computes", remesh);
  crew.serve();
}

SCENARIO(passing_threads) {
  warm_up();
  for (int i = 0; i < 40; ++i) {
    std::thread([] {
      step();
      nvtxRangePushA("never popped");
      remesh();
      usleep(2000);
    }).join();
  }
  Crew().serve();
}

// Each child checks that it has nothing of the sampler's.
SCENARIO(forks) {
  warm_up();
  Crew crew;
  crew.add("computes", remesh);
  crew.add("forks", [] {
    const pid_t child = fork();
    if (child == 0) std::exit(has_perf_mapping() || has_samplers_descriptor() ? 1 : 0);
    int status = -1;
    waitpid(child, &status, 0);
    OK(status);
  });
  crew.serve();
}

// Leaves while its threads are being sampled.
SCENARIO(leaves) {
  warm_up();
  auto& crew = *new Crew;
  crew.add("computes", remesh);
  crew.add("sleeps", nap);
  usleep(30'000);
  arguments.at(0) == "exit" ? std::exit(3) : _exit(3);
}

// The process ends with its last thread.
SCENARIO(main_leaves_first) {
  warm_up();
  launch(Kernel::spin, 0);  // the first that light times
  std::atexit([] { std::puts("handler"); });
  std::thread([] {
    usleep(300'000);
    step();
    std::puts("worker");
  }).detach();
  pthread_exit(nullptr);
}

// Fails if it gets a signal, is interrupted, or finds a descriptor that it did not open.
SCENARIO(watchful) {
  int ends[2];
  OK(pipe(ends));
  warm_up();
  for (int number = 1; number < SIGRTMAX; ++number) {
    struct sigaction action {};
    action.sa_handler = [](int which) { _exit(100 + which); };
    sigaction(number, &action, nullptr);
  }
  Crew crew;
  crew.add("watches", [&] {
    static const int waiter = epoll_create1(0);
    COMPUTE(1'000'000);
    epoll_event event{};
    OK(epoll_wait(waiter, &event, 1, 2));
    OK(has_samplers_descriptor());
  });
  crew.serve();
  // A copy of this one in the sampler's table would keep the pipe open.
  close(ends[1]);
  pollfd other_end{ends[0], POLLIN, 0};
  EXPECT(1, poll(&other_end, 1, 10'000));
}
