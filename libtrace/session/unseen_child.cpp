// A child that calls exec sends SIGCHLD however it was made. So a go-between is made first, which
// never calls it, and the command is the go-between's child. Both start in the program's memory, on
// the calling thread's variables, while that thread sleeps. They make system calls directly, since
// the program or a sanitizer may have replaced the C library's functions. Each is tried first in
// support/seccomp.cpp.
#include "session/unseen_child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/descriptor.hpp"

// The C library's other name for clone. ThreadSanitizer takes a call of that one for a fork.
extern "C" int __clone(int (*run)(void*), void* stack_top, int flags, void* argument, ...);

namespace cutrace {
namespace {

constexpr size_t child_stack_bytes = size_t{64} << 10;

struct Errand {
  char* const* words;
  char* const* variables;
  std::string_view input;
  timespec time_left;
  char* command_stack_top;
  char* output;
  size_t room;
  size_t output_bytes = 0;
  bool is_late = false;
};

// The descriptors of the go-between, which opens them in this order.
enum Descriptor : long { command_input, command_output, command_errors, from_command };

[[gnu::no_sanitize("address", "thread")]] int become_command(void* argument) {
  const auto& errand = *static_cast<const Errand*>(argument);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  syscall(SYS_close, from_command);
  syscall(SYS_execve, errand.words[0], errand.words, errand.variables);
  return 127;
}

void close_descriptors() {
  if (syscall(close_range_call, 0, ~0U, 0) == 0) return;
  rlimit64 limit{};
  syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  for (uint64_t one = 0; one < std::min<uint64_t>(limit.rlim_cur, 65'536); ++one) {
    syscall(SYS_close, one);
  }
}

bool open_descriptors(std::string_view input) {
  int ends[2] = {};
  return syscall(SYS_memfd_create, "cutrace", 0) == command_input &&
         syscall(SYS_pwrite64, command_input, input.data(), input.size(), 0L) ==
             static_cast<long>(input.size()) &&
         syscall(SYS_pipe2, ends, 0) == 0 && syscall(SYS_dup, ends[0]) == from_command &&
         syscall(SYS_dup3, ends[1], command_output, 0) == command_output &&
         syscall(SYS_close, ends[1]) == 0 &&
         syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY) == command_errors;
}

// The kernel takes the time that it has waited off `time_left`.
void read_output(Errand& errand) {
  while (errand.output_bytes < errand.room) {
    pollfd wanted{from_command, POLLIN, 0};
    errand.is_late = syscall(SYS_ppoll, &wanted, 1L, &errand.time_left, nullptr, 0L) == 0;
    if (wanted.revents == 0) return;
    const long bytes = syscall(SYS_read, from_command, errand.output + errand.output_bytes,
                               errand.room - errand.output_bytes);
    if (bytes <= 0) return;
    errand.output_bytes += static_cast<size_t>(bytes);
  }
}

// One that is stuck in a file system which does not answer is left for init to collect.
void end_command(long command) {
  const timespec pause{0, 250'000};
  for (int tries = 0; tries < 400 && syscall(SYS_wait4, command, nullptr, WNOHANG, nullptr) == 0;
       ++tries) {
    syscall(SYS_kill, command, SIGKILL);
    syscall(SYS_nanosleep, &pause, nullptr);
  }
}

int go_between(void* argument) {
  auto& errand = *static_cast<Errand*>(argument);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  close_descriptors();
  if (!open_descriptors(errand.input)) return 1;
  const int command =
      __clone(become_command, errand.command_stack_top, CLONE_VM | CLONE_VFORK | SIGCHLD, &errand);
  if (command < 0) return 1;
  syscall(SYS_close, command_output);
  read_output(errand);
  end_command(command);
  return 0;
}

std::vector<char*> exec_list(const std::vector<std::string>& texts) {
  std::vector<char*> list;
  list.reserve(texts.size() + 1);
  for (const std::string& text : texts) list.push_back(const_cast<char*>(text.c_str()));
  list.push_back(nullptr);
  return list;
}

// Only the pages that are used take memory.
class Scratch {
 public:
  explicit Scratch(size_t bytes)
      : bytes_(bytes),
        memory_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  ~Scratch() {
    if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  char* data() const { return memory_ != MAP_FAILED ? static_cast<char*>(memory_) : nullptr; }

 private:
  size_t bytes_;
  void* memory_;
};

}  // namespace

ChildOutput run_unseen_child(const ChildOrder& order) {
  const std::vector<char*> words = exec_list(order.words), variables = exec_list(order.variables);
  const Scratch scratch(2 * child_stack_bytes + order.max_output_bytes);
  if (scratch.data() == nullptr) return {};
  char* const stack_top = scratch.data() + 2 * child_stack_bytes;
  Errand errand{.words = words.data(),
                .variables = variables.data(),
                .input = order.input,
                .time_left = {static_cast<time_t>(order.limit_ns / 1'000'000'000),
                              static_cast<long>(order.limit_ns % 1'000'000'000)},
                .command_stack_top = stack_top - child_stack_bytes,
                .output = stack_top,
                .room = order.max_output_bytes};

  // The children inherit the mask, so no handler of the program's runs in them.
  const uint64_t all_signals = ~uint64_t{0};
  uint64_t previous = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &previous, sizeof previous);
  const int child = __clone(go_between, stack_top, CLONE_VM | CLONE_VFORK, &errand);
  if (child > 0) syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, nullptr, sizeof previous);
  return {{errand.output, errand.output_bytes}, errand.is_late};
}

}  // namespace cutrace
