// Asks the kernel what a thread of this process is doing. The thread notices none of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "sampler/abilities.hpp"
#include "support/descriptor.hpp"

namespace cutrace {

// A file in /proc/self/task/TID. It stays open, unless descriptors are getting short.
class TaskFile {
 public:
  static constexpr size_t longest = 256;

  TaskFile(uint32_t tid, const char* name) : tid_(tid), name_(name) {}
  std::string_view read(char (&buffer)[longest]);

 private:
  uint32_t tid_;
  const char* name_;
  Descriptor file_;
};

// From the text of `schedstat`. Nothing where the kernel keeps no such count.
std::optional<uint64_t> core_wait_ns(std::string_view schedstat);

struct ThreadState {
  enum Kind : uint8_t { gone, unknown, running, starved, blocked };

  Kind kind = gone;
  bool has_run = true;   // since it was last read
  uint64_t used_ns = 0;  // of processor time, since then
  // For a blocked thread, where the kernel tells. `pc` lies inside the instruction.
  uintptr_t futex = 0, sp = 0, pc = 0;
  bool listens = false;      // to a socket, or to the standard input
  uint32_t system_call = 0;  // one of `blocking_calls`
};

class ThreadProbe {
 public:
  ThreadProbe(uint32_t tid, const Abilities& can);

  // `interval_ns` is the time since the look before, which this one stands for.
  ThreadState read(uint64_t now_ns, uint64_t interval_ns);

  // Its processor time, at the last read.
  uint64_t cpu_ns() const { return cpu_ns_; }
  bool has_run_since_read() const { return read_cpu_ns() != cpu_ns_; }

 private:
  std::optional<uint64_t> read_cpu_ns() const;
  ThreadState ask_kernel();
  bool is_starved(uint64_t now_ns, uint64_t interval_ns, bool has_run);

  const uint32_t tid_;
  const Abilities& can_;
  TaskFile syscall_, stat_, schedstat_;
  ThreadState last_;
  uint64_t cpu_ns_ = 0;
  uint32_t still_reads_ = 0;
  uint64_t waited_ns_ = 0, waited_at_ns_ = 0;
  double unreported_wait_ns_ = 0;
};

}  // namespace cutrace
