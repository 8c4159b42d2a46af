#pragma once

#include <sys/prctl.h>

#include <atomic>
#include <cstdlib>

namespace cutrace {

inline bool has_seccomp_filter() { return prctl(PR_GET_SECCOMP) == 2; }

// A container's filter makes a call fail, but a systemd service's kills the process by default.
// There the tracer makes no system call that an ordinary program would not. systemd sets the filter
// before the program starts, so the first answer holds.
inline bool filter_may_kill() {
  static constinit std::atomic<int> answer{-1};
  if (answer < 0) answer = std::getenv("INVOCATION_ID") != nullptr && has_seccomp_filter() ? 1 : 0;
  return answer == 1;
}

}  // namespace cutrace
