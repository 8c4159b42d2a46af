#pragma once

#include <pthread.h>

#include <cerrno>

#include "support/bus_errors.hpp"

namespace cutrace {

// True while this thread runs the tracer's own code. The CUDA calls that it makes then, itself or
// through CUPTI or a replaced malloc, pass through unrecorded.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool inside_tracer = false;

// Asking the C library for it would touch one more page of code at every call.
inline int& own_errno() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local int* place = nullptr;
  if (place == nullptr) [[unlikely]] {
    place = &errno;
  }
  return *place;
}

// Brackets the tracer's code, and keeps errno as the program left it. A capture may be touched only
// inside one.
class TracerScope {
 public:
  TracerScope() : errno_(own_errno()), saved_errno_(errno_), was_inside_(inside_tracer) {
    inside_tracer = true;
    if (!takes_bus_errors && !was_inside_) [[unlikely]] {
      unblocked_ = unblock_bus_errors();
    }
  }
  ~TracerScope() {
    if (unblocked_) [[unlikely]] {
      block_bus_errors();
    }
    inside_tracer = was_inside_;
    errno_ = saved_errno_;
  }
  TracerScope(const TracerScope&) = delete;
  TracerScope& operator=(const TracerScope&) = delete;

 private:
  int& errno_;
  int saved_errno_;
  bool was_inside_;
  bool unblocked_ = false;
};

// Held around system calls: a thread cancelled inside one would leave the tracer's locks taken.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  ~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;

 private:
  int previous_ = 0;
};

}  // namespace cutrace
