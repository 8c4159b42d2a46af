// What the stream probe records in `light`. layout.hpp has the rules for all blocks.
#pragma once

#include "format/event_layout.hpp"

namespace cutrace {

// One launch or copy that was timed by a CUDA event on each side. It is written once it has run.
struct ProbeEvent {
  EventStart<8, 7> head{};
  StreamKey stream = 0;
  uint32_t thread = 0;
  uint64_t start_ns = 0;    // of the call that submitted it, as that call's event has it
  uint64_t end_ns = 0;      // of the work
  uint64_t reached_ns = 0;  // when all earlier work in its stream was over
  uint64_t ran_ns = 0;
  Ref site = 0;
  uint32_t blocks = 0;  // of a kernel that may use the whole GPU, or else 0
  uint16_t threads_per_block = 0;
  DeviceId device = no_device;
  uint8_t slack_bits = 0;  // the work may have ended up to 2 to this power of ns later
  uint32_t queued_ns = 0;  // behind earlier work, up to 4 s; if 0, that may have ended long before

  uint64_t slack_ns() const { return uint64_t{1} << slack_bits; }
  bool is_sound() const {
    return device <= no_device && reached_ns <= end_ns && slack_bits < 48 &&
           ran_ns <= std::min(end_ns, CallEvent::longest_ns);
  }
};

// When a call's work can begin. A slow copy is of pageable memory, and runs while its call does.
constexpr uint64_t work_ready_ns(Category category, uint64_t start_ns, uint64_t end_ns) {
  constexpr uint64_t slow_copy_ns = 50'000, preparing_ns = 10'000;
  return category == Category::copy && end_ns >= start_ns + slow_copy_ns ? start_ns + preparing_ns
                                                                         : end_ns;
}

// A capture has this if the probe was wanted.
struct ProbeBlock {
  static constexpr BlockType type{41};
  static constexpr size_t most = 1;
  BlockHeader header;
  uint64_t timed;          // launches and copies
  uint64_t stopped_ns;     // when it had to stop before the process did, or 0
  Ref problem;             // why that was, or why it never began, with the fix
  uint32_t samples_lines;  // 1 under Python, where only some launches have their line
};

static_assert(sizeof(ProbeEvent) == 56 && sizeof(ProbeBlock) == 32);

}  // namespace cutrace
