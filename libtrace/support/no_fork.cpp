#include "support/no_fork.hpp"

#include <unistd.h>

#include <atomic>

#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint64_t patience_ns = 2'000'000'000;

constinit std::atomic<int> holders{0}, forks{0};
[[gnu::tls_model("initial-exec")]] constinit thread_local int depth = 0;
// Other libraries' fork handlers run on the forking thread, and may call CUDA.
[[gnu::tls_model("initial-exec")]] constinit thread_local int own_forks = 0;

template <typename Condition>
void wait_until(Condition holds) {
  if (holds()) return;
  const int saved_errno = errno;
  const NoCancellation no_cancellation;
  const uint64_t until_ns = read_clock_ns(CLOCK_MONOTONIC) + patience_ns;
  while (!holds() && read_clock_ns(CLOCK_MONOTONIC) < until_ns) usleep(50);
  errno = saved_errno;
}

}  // namespace

NoFork::NoFork() {
  if (depth++ > 0) return;
  bool entered = false;
  wait_until([&] {
    if (entered || forks > own_forks) return entered;
    ++holders;
    entered = forks == own_forks;
    if (!entered) --holders;
    return entered;
  });
  if (!entered) ++holders;
}

NoFork::~NoFork() {
  if (--depth == 0) --holders;
}

void NoFork::before_fork() {
  ++own_forks;
  ++forks;
  wait_until([] { return holders <= (depth > 0 ? 1 : 0); });
}

void NoFork::after_fork_in_parent() {
  --forks;
  --own_forks;
}

void NoFork::after_fork_in_child() {
  forks = own_forks = 0;
  holders = depth > 0 ? 1 : 0;
}

}  // namespace cutrace
