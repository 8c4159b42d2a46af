// The exported calls that set a signal's disposition or a thread's mask. Each does what the C
// library's does; support/bus_errors.hpp says why the tracer must know of them.
#include <pthread.h>

#include <csignal>

#include "support/bus_errors.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

using SetHandler = sighandler_t(int, sighandler_t);
using SetMask = int(int, const sigset_t*, sigset_t*);

constinit NextFunction<int(int, const struct sigaction*, struct sigaction*)> next_sigaction(
    "sigaction");
constinit NextFunction<SetHandler> next_signal("signal"), next_iso_signal("__sysv_signal");
constinit NextFunction<SetMask> next_thread_mask("pthread_sigmask"), next_mask("sigprocmask");

// They may first be called in a signal handler, where dlsym may not be.
[[gnu::constructor]] void find_next_functions() {
  next_sigaction.get();
  next_signal.get();
  next_iso_signal.get();
  next_thread_mask.get();
  next_mask.get();
}

template <typename Function, typename... Args>
auto set_disposition(NextFunction<Function>& next, int signal, Args... args) {
  const ProgramsDisposition lent(signal);
  return next(signal, args...);
}

int set_mask(NextFunction<SetMask>& next, int how, const sigset_t* set, sigset_t* previous) {
  if (set != nullptr) takes_bus_errors = false;
  return next(how, set, previous);
}

}  // namespace
}  // namespace cutrace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
  return cutrace::set_disposition(cutrace::next_sigaction, signal, action, previous);
}

sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return cutrace::set_disposition(cutrace::next_signal, signal, handler);
}

// What signal() is in a program that was compiled as strict ISO C.
sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return cutrace::set_disposition(cutrace::next_iso_signal, signal, handler);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return cutrace::set_mask(cutrace::next_thread_mask, how, set, previous);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return cutrace::set_mask(cutrace::next_mask, how, set, previous);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
