// The C library has no function for the seccomp system call. But a program that adds a filter, to
// one thread or to all, first gives up new privileges through this one, unless it is privileged.
#include <sys/prctl.h>

#include <cstdarg>

#include "support/dynamic_linker.hpp"
#include "support/seccomp.hpp"

namespace cutrace {
namespace {

constinit NextFunction<int(int, ...)> next_prctl("prctl");

// It may first be called in a forked child, where dlsym may not be.
[[gnu::constructor]] void find_next_prctl() { next_prctl.get(); }

}  // namespace
}  // namespace cutrace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int prctl(int option, ...) noexcept {
  va_list list;
  va_start(list, option);
  unsigned long words[4];
  for (unsigned long& word : words) word = va_arg(list, unsigned long);
  va_end(list);
  if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) cutrace::forbid_unusual_calls();
  return cutrace::next_prctl(option, words[0], words[1], words[2], words[3]);
}
