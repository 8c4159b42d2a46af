#include "support/seccomp.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>

#include "support/descriptor.hpp"

// The C library's other name for clone. ThreadSanitizer takes a call of that one for a fork.
extern "C" int __clone(int (*run)(void*), void* stack_top, int flags, void* argument, ...);

namespace cutrace {
namespace {

// What /proc says of a thread, or -1. Filters are counted from Linux 5.9.
struct Filters {
  int mode = -1, count = -1, no_new_privileges = -1;

  // Filters are inherited and never removed, so relatives with the same mark have the same ones.
  // With no count, the flag that a user must set before adding one is the best sign.
  int mark() const { return mode <= 0 ? mode : 1 + (count > 0 ? count : no_new_privileges); }
};

constexpr int unchecked = -2;
constinit std::atomic<int> first_mark{unchecked}, under_way{0};
constinit std::atomic<bool> forbidden{false};

Filters filters_in(const char* path) {
  char buffer[8192];
  const std::string_view status = Descriptor::open(path, O_RDONLY).read(buffer);
  const auto number = [&](std::string_view label) {
    int value = -1;
    if (const size_t at = status.find(label); at != std::string_view::npos) {
      std::from_chars(status.data() + at + label.size(), status.data() + status.size(), value);
    }
    return value;
  };
  return {number("\nSeccomp:\t"), number("\nSeccomp_filters:\t"), number("\nNoNewPrivs:\t")};
}

// A filter may also kill for making the child. This one does not if the parent or init lives under
// it, or if a container's runtime set it: only a privileged process can leave NoNewPrivs off.
bool may_start_process(const Filters& own) {
  if (getpid() == 1) return own.no_new_privileges == 0;
  char parents[32];
  std::snprintf(parents, sizeof parents, "/proc/%d/status", getppid());
  return filters_in(parents).mark() == own.mark() ||
         filters_in("/proc/1/status").mark() == own.mark();
}

// Those of the sampler, and then those of session/unseen_child.cpp. Their results do not matter.
[[noreturn]] void make_each_call_and_leave() {
  const rlimit64 no_core{};
  syscall(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
  syscall(SYS_prctl, PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);  // a pipe for cores ignores the limit

  perf_event_attr event{};
  syscall(SYS_perf_event_open, &event, 0, -1, -1, ~0UL);
  syscall(SYS_process_vm_readv, syscall(SYS_getpid), nullptr, 0L, nullptr, 0L, 0L);
  syscall(close_range_call, ~0U, ~0U, 0);
  syscall(SYS_unshare, CLONE_FILES);

  alignas(16) char stack[4096];
  const auto nothing = [](void*) { return 0; };
  if (__clone(nothing, std::end(stack), CLONE_VM | CLONE_VFORK, nullptr) > 0) {
    syscall(SYS_wait4, -1, nullptr, __WCLONE, nullptr);
  }
  int ends[2] = {};
  timespec no_time{};
  const char* const words[] = {"", nullptr};
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0L, 0L, 0L);
  const long file = syscall(SYS_memfd_create, "", 0);
  syscall(SYS_pwrite64, file, "", 0L, 0L);
  syscall(SYS_pipe2, ends, 0);
  syscall(SYS_dup3, file, syscall(SYS_dup, file), 0);
  syscall(SYS_ppoll, nullptr, 0L, &no_time, nullptr, 0L);
  syscall(SYS_nanosleep, &no_time, nullptr);
  syscall(SYS_kill, syscall(SYS_getpid), 0);
  syscall(SYS_execve, "/", words, words + 1);
  for (;;) syscall(SYS_exit_group, 0);
}

// The child sends no SIGCHLD, and runs no handler of the program's. Its memory is a copy: before
// Linux 5.16, a filter's kill takes along every process that shares it.
bool child_survives_calls() {
  const uint64_t all_signals = ~uint64_t{0};
  uint64_t previous = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &previous, sizeof previous);
  const long child = syscall(SYS_clone, long{CLONE_UNTRACED}, 0L, 0L, 0L, 0L);
  if (child == 0) make_each_call_and_leave();
  int status = -1;
  if (child > 0) syscall(SYS_wait4, child, &status, __WCLONE, nullptr);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, nullptr, sizeof previous);
  return status == 0;
}

}  // namespace

bool has_seccomp_filter() { return syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) > 0; }

void check_seccomp_filter() {
  if (forbidden) return;
  Filters own = filters_in("/proc/thread-self/status");
  if (own.mode < 0 && !has_seccomp_filter()) own.mode = 0;
  int first = unchecked;
  const bool is_first = first_mark.compare_exchange_strong(first, own.mark());
  if (own.mode == 0) return;
  const bool is_safe = own.mode > 0 && (is_first ? may_start_process(own) && child_survives_calls()
                                                 : own.mark() == first);
  if (!is_safe) forbidden = true;
}

// The wait is bounded, since a signal handler may have interrupted such a call.
void forbid_unusual_calls() {
  forbidden = true;
  const timespec pause{0, 100'000};
  for (int tries = 0; under_way > 0 && tries < 10'000; ++tries) {
    syscall(SYS_nanosleep, &pause, nullptr);
  }
}

bool unusual_calls_are_forbidden() { return forbidden; }
void forget_unusual_calls_in_child() { under_way = 0; }

UnusualCalls::UnusualCalls() { ++under_way; }
UnusualCalls::~UnusualCalls() { --under_way; }

}  // namespace cutrace
