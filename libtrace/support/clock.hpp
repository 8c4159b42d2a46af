#pragma once

#include <cstdint>
#include <ctime>

namespace cutrace {

inline uint64_t read_clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t read_cycles() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  uint64_t cycles = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
#endif
}

// One moment on the cycle counter and on CLOCK_MONOTONIC, from which a thread reckons the time for
// the next two milliseconds. So it never strays from that clock by more than some tens of
// nanoseconds, and there is nothing to calibrate at start-up or to share between threads.
struct ClockAnchor {
  uint64_t cycles = 0, clock_ns = 0;
  uint64_t ns = 0;    // later than the clock, if that keeps this thread's time from going back
  uint64_t rate = 0;  // nanoseconds in 2^32 cycles
  uint64_t valid_cycles = 0;  // 0 until two measurements of the rate agree

  uint64_t after(uint64_t elapsed_cycles) const { return ns + (elapsed_cycles * rate >> 32); }
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ClockAnchor clock_anchor;

// Reads CLOCK_MONOTONIC, and moves the anchor if it is time to.
[[gnu::cold]] uint64_t read_clock_and_anchor();

// Until this is called, and wherever the kernel does not keep time by it, the counter is not used.
void trust_cycle_counter_if_stable();

// CLOCK_MONOTONIC, which every time in a capture is on. It never goes back within a thread.
inline uint64_t now_ns() {
  const ClockAnchor& anchor = clock_anchor;
  if (anchor.valid_cycles != 0) [[likely]] {
    const uint64_t elapsed = read_cycles() - anchor.cycles;
    if (elapsed < anchor.valid_cycles) [[likely]] {
      return anchor.after(elapsed);
    }
  }
  return read_clock_and_anchor();
}

}  // namespace cutrace
