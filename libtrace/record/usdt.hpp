// USDT probes, for bpftrace, perf and debuggers. docs/bpftrace.md lists their arguments.
#pragma once

#include "format/event_layout.hpp"
#include "record/current_call.hpp"

namespace cutrace {

// A listener adds 1 to its probe's count, from outside the process.
struct alignas(8) Listeners {
  uint16_t call, alloc, free, kernel;
};
[[gnu::visibility("hidden")]] extern volatile Listeners usdt_listeners asm("cutrace_listeners");

inline bool has_usdt_listener() {
  using Word [[gnu::may_alias]] = uint64_t;
  static_assert(sizeof(Word) == sizeof(Listeners));
  return *reinterpret_cast<const volatile Word*>(&usdt_listeners) != 0;
}

// On the calling thread, as the call returns.
void announce_call(const CurrentCall& call, int result, uint64_t end_ns);
void announce_kernel(const GpuEvent& run, std::string_view name);

}  // namespace cutrace
