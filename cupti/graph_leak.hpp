#pragma once

#include <atomic>
#include <cstdint>

#include "settings/values.hpp"

namespace cutrace {

// CUPTI 13 loses 32 bytes of host memory at each ordinary launch by a thread that has instantiated
// a graph or, if graphs are timed whole, launched one. Only cuptiFinalize stops that.
class GraphLeak {
 public:
  explicit GraphLeak(GraphTracing graphs) : launching_starts_it_(graphs == GraphTracing::whole) {}

  // From the callbacks.
  void thread_used_graph(bool only_launched) const {
    thread_leaks |= launching_starts_it_ || !only_launched;
  }
  void thread_launched_kernel() {
    if (thread_leaks) launches_.fetch_add(1, std::memory_order_relaxed);
  }

  bool has_reached_limit(uint32_t cupti_version) const {
    constexpr uint32_t first_version_that_leaks = 130000;
    return cupti_version >= first_version_that_leaks && 32 * launches_ >= uint64_t{48} << 20;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool thread_leaks = false;

  const bool launching_starts_it_;
  std::atomic<uint64_t> launches_{0};
};

}  // namespace cutrace
