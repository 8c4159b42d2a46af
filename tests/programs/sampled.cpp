// Scenarios for the sampler. Most go on until their input ends, so that a test can wait for what it
// expects to see. Each thread that matters prints its role and its id.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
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

#include "tests/programs/scenario.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static int nvtxRangePushA(const char*) { return 0; }
#endif

namespace {

std::atomic<bool> input_has_ended{false};

// One line of source, with no call in it.
#define COMPUTE(rounds) \
  for (uint64_t round = 0; round < (rounds); ++round) asm volatile("")

void step() {
  launch(Kernel::spin, 0);
  OK(cudaStreamSynchronize(nullptr));
}

void announce(const char* role) {
  std::printf("%s %ld\n", role, syscall(SYS_gettid));
  std::fflush(stdout);
}

// Threads that each make a CUDA call, and then do one thing over and over.
class Crew {
 public:
  void add(const std::string& role, const std::function<void()>& work, bool feeds_gpu = true) {
    threads_.emplace_back([this, role, work, feeds_gpu] {
      if (feeds_gpu) step();
      announce(role.c_str());
      ++started_;
      while (!input_has_ended) work();
    });
  }

  void serve() {
    while (started_ < threads_.size()) usleep(1000);
    std::puts("ready");
    std::fflush(stdout);
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) > 0;) {  // reads
    }
    input_has_ended = true;
  }

  ~Crew() {
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  std::vector<std::thread> threads_;
  std::atomic<size_t> started_{0};
};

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
  std::atexit([] { std::puts("handler"); });
  std::thread([] {
    usleep(300'000);
    step();
    std::puts("worker");
  }).detach();
  pthread_exit(nullptr);
}

// Its destructor says whether the file was there by then, and leaves the answer in stdout's buffer.
SCENARIO(looks_for_file_at_exit) {
  static const struct Looker {
    std::string path;
    ~Looker() { std::puts(std::filesystem::exists(path) ? "there" : "missing"); }
  } looker{arguments.at(0)};
  warm_up();
}

// Its destructor leaves memory for a few strings, and none for making a summary.
SCENARIO(starves_at_exit) {
  static const struct Glutton {
    ~Glutton() {
      void* volatile crumb = std::malloc(4096);
      const rlimit none{1, 1};
      OK(setrlimit(RLIMIT_DATA, &none));
      static void* volatile taken = nullptr;
      do {
        taken = std::malloc(512);
      } while (taken != nullptr);
      std::free(crumb);
    }
  } glutton;
  warm_up();
}

// calls_at_exit CALL WHO: a destructor has a `free` or a `sync` made by `itself`, by a thread that
// is then `joined`, or by one that `stays`.
SCENARIO(calls_at_exit) {
  int devices = 0;
  OK(cudaGetDeviceCount(&devices));  // so that the runtime outlives the owner
  static struct Owner {
    std::string call, who;
    void* memory = nullptr;
    std::atomic<bool> is_done{false};
    void work() {
      OK(call == "free" ? cudaFree(memory) : cudaStreamSynchronize(nullptr));
      const bool stays = who == "stays";
      is_done = true;
      if (stays) pause();
    }
    ~Owner() {
      if (who == "itself") {
        work();
      } else {
        std::thread thread([this] { work(); });
        who == "joined" ? thread.join() : thread.detach();
      }
      while (!is_done) usleep(100);
    }
  } owner{arguments.at(0), arguments.at(1)};
  OK(cudaMallocManaged(&owner.memory, mebibyte));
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

namespace {

// HOW is fail, kill or trap. The call `fork` is any clone that makes no thread.
void add_filter(const std::string& calls, const std::string& how, unsigned flags = 0) {
  const std::map<std::string, uint32_t> numbers{{"perf_event_open", SYS_perf_event_open},
                                                {"process_vm_readv", SYS_process_vm_readv},
                                                {"unshare", SYS_unshare},
                                                {"close_range", 436},
                                                {"memfd_create", SYS_memfd_create},
                                                {"execve", SYS_execve}};
  const uint32_t refusal = how == "kill"   ? SECCOMP_RET_KILL_PROCESS
                           : how == "trap" ? SECCOMP_RET_TRAP
                                           : SECCOMP_RET_ERRNO | EPERM;
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const auto& [name, number] : numbers) {
    if (calls.find(name) == std::string::npos) continue;
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, refusal));
  }
  if (calls.find("fork") != std::string::npos) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3));
    filter.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)));
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, refusal));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  OK(static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program)));
}

}  // namespace

// refusing CALL,CALL... HOW COMMAND...: runs the command under a seccomp filter.
SCENARIO(refusing) {
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  add_filter(arguments.at(0), arguments.at(1));
  std::vector<char*> words;
  for (size_t i = 2; i < arguments.size(); ++i)
    words.push_back(const_cast<char*>(arguments[i].c_str()));
  words.push_back(nullptr);
  OK(static_cast<int>(syscall(SYS_execveat, AT_FDCWD, words[0], words.data(), environ, 0)));
}

// sandboxes CALL,CALL... WHEN: adds a filter that kills. It does so `first` or `last` with raw
// system calls, or `midway` for all threads, as libseccomp does.
SCENARIO(sandboxes) {
  const auto add_raw_filter = [&] {
    OK(static_cast<int>(syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L)));
    add_filter(arguments.at(0), "kill");
  };
  if (arguments.at(1) == "first") add_raw_filter();
  warm_up();
  Crew crew;
  crew.add("sleeps", [] { usleep(100); });
  if (arguments[1] == "midway") {
    usleep(20'000);
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    add_filter(arguments[0], "kill", SECCOMP_FILTER_FLAG_TSYNC);
  }
  crew.serve();
  if (arguments[1] == "last") add_raw_filter();
}
