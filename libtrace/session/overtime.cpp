#include "session/overtime.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "support/no_fork.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// A held thread may own a lock that the exiting one needs. So in the end it leaves in its place.
constexpr unsigned longest_hold_s = 5;

constinit std::atomic<pid_t> exiting_process{0};
constinit std::atomic<long> exiting_thread{0};
constinit std::atomic<int> status{0};

bool is_in_overtime() {
  return exiting_process == getpid() && exiting_thread != syscall(SYS_gettid);
}

void on_crash(int number) {
  hold_if_in_overtime();
  signal(number, SIG_DFL);
  raise(number);
}

// Each exit handler runs once, so a thread that has taken this one leaves another behind.
void catch_next_exit() {
  const auto on_second_exit = [](int, void*) {
    if (!is_in_overtime()) return;
    catch_next_exit();
    hold_if_in_overtime();
  };
  const NoFork no_fork;
  on_exit(on_second_exit, nullptr);
}

}  // namespace

void begin_overtime(int exit_status) {
  status = exit_status;
  exiting_thread = syscall(SYS_gettid);
  exiting_process = getpid();
  struct sigaction action {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP}) {
    sigaction(number, &action, nullptr);
  }
  catch_next_exit();
}

void hold_if_in_overtime() {
  if (!is_in_overtime()) return;
  const NoCancellation no_cancellation;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  sleep(longest_hold_s);
  syscall(SYS_exit_group, status.load());
}

}  // namespace cutrace
