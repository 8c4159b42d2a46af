// Programs to whose capture something happens, and that have their own use for SIGBUS. Each finds
// its capture in the working folder, and does the same if there is none.
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void launch_many(int count) {
  for (int i = 1; i <= count; ++i) {
    launch(Kernel::spin, 0);
    if (i % 100 == 0) OK(cudaStreamSynchronize(nullptr));
  }
}

std::string own_capture() {
  glob_t found{};
  std::string path = glob("*.cutrace", 0, nullptr, &found) == 0 ? found.gl_pathv[0] : "";
  globfree(&found);
  return path;
}

void empty_own_capture() {
  if (!own_capture().empty()) OK(truncate(own_capture().c_str(), 0));
}

sigjmp_buf recovery;

void on_own_fault(int) { siglongjmp(recovery, 1); }

// Prints whether the handler was told of the right address, and which signals it ran with.
void* own_page = nullptr;
void on_own_fault_with_details(int, siginfo_t* details, void*) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  std::printf("address %d, masks %d %d\n", details->si_addr == own_page,
              sigismember(&mask, SIGUSR1), sigismember(&mask, SIGBUS));
  siglongjmp(recovery, 1);
}

void touch_own_empty_file() {
  own_page = mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
  std::fflush(stdout);
  if (sigsetjmp(recovery, 1) == 0) *static_cast<volatile char*>(own_page) = 1;
  std::puts("recovered");
}

void print_disposition() {
  struct sigaction now {};
  OK(sigaction(SIGBUS, nullptr, &now));
  std::printf(
      "default %d, ignored %d, own %d, once %d\n", now.sa_handler == SIG_DFL,
      now.sa_handler == SIG_IGN,
      now.sa_handler == on_own_fault || now.sa_sigaction == on_own_fault_with_details,
      now.sa_handler != SIG_DFL && (static_cast<unsigned>(now.sa_flags) & SA_RESETHAND) != 0);
}

void set_disposition(const std::string& how) {
  struct sigaction action {};
  action.sa_sigaction = on_own_fault_with_details;
  action.sa_flags = static_cast<int>(SA_SIGINFO | (how == "once" ? SA_RESETHAND : 0));
  sigaddset(&action.sa_mask, SIGUSR1);
  if (how == "sigaction" || how == "once") OK(sigaction(SIGBUS, &action, nullptr));
  if (how == "signal") EXPECT(1, std::signal(SIGBUS, on_own_fault) == SIG_DFL);
  if (how == "ignore") EXPECT(1, std::signal(SIGBUS, SIG_IGN) == SIG_DFL);
}

}  // namespace

// none|ignore|signal|sigaction|once before|after: sets that disposition before or after CUDA
// starts. A child of vfork resets its own. Then the capture is emptied, and the program faults
// twice itself.
SCENARIO(own_bus_errors) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (arguments.at(1) == "before") set_disposition(arguments[0]);
  launch_many(1000);
  if (arguments[1] == "after") set_disposition(arguments[0]);
  if (vfork() == 0) {              // NOLINT: vfork is under test
    std::signal(SIGBUS, SIG_DFL);  // NOLINT: as Python's subprocess does
    _exit(0);
  }
  wait(nullptr);
  print_disposition();
  empty_own_capture();
  launch_many(1000);
  if (arguments[0] == "ignore") std::raise(SIGBUS);
  for (int i = 0; i < 2; ++i) {
    print_disposition();
    touch_own_empty_file();
  }
}

// Is sent a SIGBUS that it has no handler for.
SCENARIO(sent_bus_error) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  launch_many(1);
  std::raise(SIGBUS);
}

// before|after: blocks every signal before or after CUDA starts, and keeps a SIGBUS pending while
// the capture is emptied.
SCENARIO(blocked_signals) {
  sigset_t all, now;
  sigfillset(&all);
  if (arguments.at(0) == "after") launch_many(1000);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  launch_many(1000);
  empty_own_capture();
  launch_many(1000);
  std::raise(SIGBUS);
  launch_many(1000);
  pthread_sigmask(SIG_BLOCK, nullptr, &now);
  std::printf("blocked %d\n", sigismember(&now, SIGBUS));
  sigpending(&now);
  std::printf("pending %d\n", sigismember(&now, SIGBUS));
}

// Between two runs of 1,000 launches, raises the fault that a disk over its quota would.
SCENARIO(refused_page) {
  launch_many(1000);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == line.npos || !line.ends_with(".cutrace")) continue;
    siginfo_t details{};
    details.si_signo = SIGBUS;
    details.si_code = BUS_ADRERR;
    details.si_addr = reinterpret_cast<void*>(std::stoull(line, nullptr, 16));
    OK(static_cast<int>(syscall(SYS_rt_tgsigqueueinfo, getpid(), getpid(), SIGBUS, &details)));
    break;
  }
  launch_many(100'000);
}

// move|starve|both: makes 200,000 launches, with its capture moved twice, or with no descriptor
// free for a quarter of them.
SCENARIO(hinder_growth) {
  const bool moves = arguments.at(0) != "starve", starves = arguments[0] != "move";
  launch_many(50'000);
  if (moves) OK(rename(own_capture().c_str(), "first name"));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  if (starves) OK(setrlimit(RLIMIT_NOFILE, &none));
  launch_many(50'000);
  OK(setrlimit(RLIMIT_NOFILE, &usual));
  if (moves) OK(rename("first name", "moved.cutrace"));
  launch_many(100'000);
}

// Three threads do a little of everything until standard input closes.
SCENARIO(varied_service) {
  warm_up();
  static std::atomic<bool> done{false};
  std::thread threads[3];
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      cudaStream_t stream = new_stream();
      for (size_t round = 1; !done; ++round) {
        cudaGraphExec_t graph = new_graph(stream, microsecond);
        void* memory = device_memory(round);
        for (int i = 0; i < 20; ++i) launch(Kernel::spin, 10 * microsecond, stream);
        OK(cudaGraphLaunch(graph, stream));
        OK(cudaStreamSynchronize(stream));
        OK(cudaFree(memory));
        OK(cudaGraphExecDestroy(graph));
      }
    });
  }
  std::puts("ready");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
  std::puts("done");
}
