// The sampler and the look-up of lines make system calls that an ordinary program does not. A
// container's seccomp filter makes such a call fail, but another filter may kill the process for
// it. So under a filter they are made only once a throwaway child has survived them.
#pragma once

namespace cutrace {

// Forbids the calls for good, unless the calling thread's filters are known to spare the process.
// The first check may copy the process, so it comes early. A filter that is added later is never
// tried. It takes 10 KiB of stack.
void check_seccomp_filter();

// The program may be about to add a filter. Waits for the calls that are under way.
void forbid_unusual_calls();

bool unusual_calls_are_forbidden();
bool has_seccomp_filter();
void forget_unusual_calls_in_child();

// Held around such calls, which may be made only if it is true.
class UnusualCalls {
 public:
  UnusualCalls();
  ~UnusualCalls();
  UnusualCalls(const UnusualCalls&) = delete;
  UnusualCalls& operator=(const UnusualCalls&) = delete;

  explicit operator bool() const { return !unusual_calls_are_forbidden(); }
};

}  // namespace cutrace
