#pragma once

#include <cstdint>
#include <ctime>

namespace cutrace {

inline uint64_t read_clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// Every time in a capture is on this clock, which never steps.
inline uint64_t now_ns() { return read_clock_ns(CLOCK_MONOTONIC); }

}  // namespace cutrace
