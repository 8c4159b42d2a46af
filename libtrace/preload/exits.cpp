// The exported ways out of a process that run no exit handlers. Python's workers leave by them, and
// their captures must not look like those of a crash.
#include <unistd.h>

#include <cstdlib>

#include "session/session.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

constinit NextFunction<void(int)> next_exit("_exit");

// It may first be called in a signal handler, where dlsym may not be.
[[gnu::constructor]] void find_next_exit() { next_exit.get(); }

}  // namespace
}  // namespace cutrace

extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  cutrace::end_session_at_once(status);
  cutrace::next_exit(status);
  __builtin_unreachable();
}

extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept { _exit(status); }
