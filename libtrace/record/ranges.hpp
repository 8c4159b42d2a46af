// The program's NVTX ranges and marks. Their state is the process's and not the recorder's, since a
// range can open before the first CUDA call. It takes no lock, so it is safe across a fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace cutrace {

// Lives as long as the process.
struct RangeName {
  std::string text;  // "domain:message" outside the default domain
  bool opens_window = false;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local const RangeName* pushed_range =
    nullptr;
inline constinit std::atomic<const RangeName*> started_range{nullptr};

// This thread's innermost pushed range, or else the process's latest started one. May be null.
inline const RangeName* enclosing_range() {
  return pushed_range != nullptr ? pushed_range : started_range.load(std::memory_order_acquire);
}

// The same for another thread of the process.
const RangeName* enclosing_range_of(uint32_t tid);
// Only the forking thread is left, and it has a new id.
void reshow_ranges_in_child();

// Past `max_range_names`, new names share one.
const RangeName& range_name(std::string_view domain, std::string_view message);

// Each domain has its own stack.
void push_range(const void* domain, const RangeName& name);
void pop_range(const void* domain);

// 0 if too many are open.
uint64_t start_range(const RangeName& name);
void end_range(uint64_t id);

void mark(const RangeName& name);

}  // namespace cutrace
