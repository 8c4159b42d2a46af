#include "support/bus_errors.hpp"

#include <pthread.h>
#include <sched.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

namespace cutrace {
namespace {

struct Range {
  std::atomic<FaultOwner*> owner{nullptr};
  std::atomic<uintptr_t> begin{0}, end{0};
};

// A process has its own capture, and at most one attached window's.
constinit Range ranges[4];

constinit std::atomic<pid_t> installed_in{0};

// Taken with every signal blocked, so a handler never finds its own thread holding it.
constinit std::atomic<bool> changing{false};
constinit struct sigaction programs {};  // under `changing`

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_changing = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool program_blocks_it = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool blocked_it_last_time = false;

void lock(sigset_t& previous) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  while (changing.exchange(true)) sched_yield();
  is_changing = true;
}

void unlock(const sigset_t& previous) {
  is_changing = false;
  changing = false;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void on_bus_error(int signal, siginfo_t* details, void* context);

bool is_in_front() {
  struct sigaction now {};
  return sigaction(SIGBUS, nullptr, &now) == 0 && now.sa_sigaction == on_bus_error;
}

// With the program's mask and flags, so that its handler runs as it asked to.
void go_in_front() {
  sigaction(SIGBUS, nullptr, &programs);
  struct sigaction own = programs;
  own.sa_sigaction = on_bus_error;
  own.sa_flags = SA_SIGINFO |
                 (is_function(programs) ? programs.sa_flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER)
                                        : SA_ONSTACK | SA_RESTART);
  sigaction(SIGBUS, &own, nullptr);
}

// A fault happens again when its handler returns. A signal that was sent does not.
bool is_fault(const siginfo_t& details) {
  return details.si_code >= BUS_ADRALN && details.si_code <= BUS_MCEERR_AR;
}

bool is_repaired(const siginfo_t& details) {
  const auto address = reinterpret_cast<uintptr_t>(details.si_addr);
  for (const Range& range : ranges) {
    FaultOwner* owner = range.owner;
    if (owner != nullptr && range.begin <= address && address < range.end) return owner->repair();
  }
  return false;
}

// Does what the kernel would have done. Returns the handler that is still to be called, if any.
struct sigaction dispose(const siginfo_t& details, ucontext_t& context) {
  if (program_blocks_it) {
    sigaddset(&context.uc_sigmask, SIGBUS);
    if (!is_fault(details)) details.si_code == SI_TKILL ? raise(SIGBUS) : kill(getpid(), SIGBUS);
    return {};
  }
  sigset_t mask;
  lock(mask);
  const struct sigaction action = programs;
  if (is_function(action)) {
    if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) programs.sa_handler = SIG_DFL;
  } else if (action.sa_handler == SIG_DFL || is_fault(details)) {
    sigaction(SIGBUS, &action, nullptr);
    if (!is_fault(details)) raise(SIGBUS);
  }
  unlock(mask);
  return action;
}

void on_bus_error(int signal, siginfo_t* details, void* context) {
  const int saved_errno = errno;
  struct sigaction action {};
  if (!is_fault(*details) || !is_repaired(*details)) {
    action = dispose(*details, *static_cast<ucontext_t*>(context));
  }
  errno = saved_errno;
  if (!is_function(action)) return;
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, details, context)
                                      : action.sa_handler(signal);
}

void change_mask(int how, sigset_t* previous) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGBUS);
  pthread_sigmask(how, &set, previous);
}

}  // namespace

void catch_bus_errors(std::span<std::byte> range, FaultOwner& owner) {
  sigset_t mask;
  lock(mask);
  for (Range& slot : ranges) {
    if (slot.owner != nullptr) continue;
    slot.begin = reinterpret_cast<uintptr_t>(range.data());
    slot.end = slot.begin + range.size();
    slot.owner = &owner;
    break;
  }
  if (installed_in.exchange(getpid()) == 0) go_in_front();
  unlock(mask);
}

void stop_catching_bus_errors(const FaultOwner& owner) {
  for (Range& range : ranges) {
    if (range.owner == &owner) range.owner = nullptr;
  }
}

void forget_bus_errors_in_child() {
  changing = false;
  for (Range& range : ranges) range.owner = nullptr;
  if (installed_in.exchange(0) != 0 && is_in_front()) sigaction(SIGBUS, &programs, nullptr);
}

// A handler that was set in some other way may pass signals on to ours, so it is left in front.
ProgramsDisposition::ProgramsDisposition(int signal) {
  if (signal != SIGBUS || installed_in == 0 || is_changing) return;
  if (installed_in != getpid()) {  // a child of vfork, which shares this memory
    is_changing = true;
    if (is_in_front()) sigaction(SIGBUS, &programs, nullptr);
    is_changing = false;
    return;
  }
  lock(mask_);
  locked_ = true;
  lent_ = is_in_front() && sigaction(SIGBUS, &programs, nullptr) == 0;
}

ProgramsDisposition::~ProgramsDisposition() {
  if (lent_) go_in_front();
  if (locked_) unlock(mask_);
}

bool unblock_bus_errors() {
  if (installed_in.load(std::memory_order_relaxed) == 0) return false;
  // One that is pending arrives as soon as it is unblocked, so the handler must know by then.
  sigset_t mask;
  if (!blocked_it_last_time) pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  program_blocks_it = blocked_it_last_time || sigismember(&mask, SIGBUS) == 1;
  if (program_blocks_it) change_mask(SIG_UNBLOCK, &mask);
  blocked_it_last_time = program_blocks_it = sigismember(&mask, SIGBUS) == 1;
  takes_bus_errors = !program_blocks_it;
  return program_blocks_it;
}

void block_bus_errors() {
  change_mask(SIG_BLOCK, nullptr);
  program_blocks_it = false;
}

}  // namespace cutrace
