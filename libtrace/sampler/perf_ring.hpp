// A running thread's registers and the top of its stack, which the kernel copies in a timer's
// interrupt. No signal is sent, and a forked child inherits neither the event nor its mapping.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sampler/native_stacks.hpp"
#include "support/descriptor.hpp"

namespace cutrace {

struct PerfSample {
  uint64_t time_ns = 0;
  StackTop top;  // valid until the next sample is taken
};

class PerfRing {
 public:
  // Of the thread's processor time. A sample takes 9 us of that in a virtual machine. It is no
  // round number, so that it keeps step with no loop.
  static constexpr uint64_t period_ns = 2'903'000;

  // 0 if such an event can be had, or the error.
  static int refusal(uint32_t tid, bool in_kernel);

  PerfRing(uint32_t tid, bool in_kernel);
  ~PerfRing();
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;

  explicit operator bool() const { return !mapping_.empty(); }

  // The oldest one, unless there is none.
  bool take(PerfSample& sample);

 private:
  void copy_out(void* to, uint64_t position, size_t bytes) const;

  Descriptor event_;
  std::span<std::byte> mapping_, data_;
  std::vector<uint64_t> record_;
};

}  // namespace cutrace
