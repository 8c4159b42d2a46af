#include "support/clock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint64_t anchor_ns = 2'000'000;

// Two readings of the counter that are further apart than this had something else between them.
constexpr uint64_t max_pair_cycles = 600;

constinit std::atomic<bool> trusted{false};

}  // namespace

uint64_t read_clock_and_anchor() {
  if (!trusted.load(std::memory_order_relaxed)) return read_clock_ns(CLOCK_MONOTONIC);
  ClockAnchor& anchor = clock_anchor;
  const uint64_t before = read_cycles();
  const uint64_t clock_ns = read_clock_ns(CLOCK_MONOTONIC);
  const uint64_t gap = read_cycles() - before;
  const uint64_t ns = std::max(clock_ns, anchor.after(anchor.valid_cycles));
  if (gap > max_pair_cycles || (anchor.valid_cycles == 0 && ns - anchor.ns < anchor_ns)) return ns;

  const uint64_t cycles = before + gap / 2;
  const double measured = static_cast<double>(clock_ns - anchor.clock_ns) * 0x1p32 /
                          static_cast<double>(std::max<uint64_t>(cycles - anchor.cycles, 1));
  const auto rate = static_cast<uint64_t>(std::clamp(measured, 1.0, 0x1p48));
  // They differ after a suspend, for one.
  const bool agrees = std::max(rate, anchor.rate) - std::min(rate, anchor.rate) < rate / 4096;
  anchor = {cycles, clock_ns, ns, rate, agrees ? (anchor_ns << 32) / rate : 0};
  return ns;
}

void trust_cycle_counter_if_stable() {
#if defined(__x86_64__)
  constexpr std::string_view counter = "tsc\n";
#else
  constexpr std::string_view counter = "arch_sys_counter\n";
#endif
  const NoCancellation no_cancellation;
  const int descriptor = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                              O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  char name[32] = {};
  trusted = read(descriptor, name, sizeof name - 1) > 0 && name == counter;
  close(descriptor);
}

}  // namespace cutrace
