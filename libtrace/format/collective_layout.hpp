// The records of NCCL's collectives. layout.hpp has the rules for all blocks.
#pragma once

#include "format/event_layout.hpp"

namespace cutrace {

enum class Collective : uint8_t {
  other,
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  reduce,
  all_to_all,  // NCCL makes these last five out of sends, so they have no numbers
  gather,
  scatter,
  send,
  receive,
};

// No rank can finish one of these before every rank has begun it.
constexpr bool needs_all_ranks(Collective kind) {
  return kind >= Collective::all_reduce && kind <= Collective::reduce_scatter;
}

struct CollectiveCall {
  uint64_t bytes = 0;  // of the larger of its two buffers
  StackRef stack = 0;
  Collective kind = Collective::other;
  uint8_t reserved[3] = {};
};

// One rank of a communicator. Its collectives are numbered from 1, in the order of their calls.
// Written under its own lock.
struct CommunicatorBlock {
  static constexpr BlockType type{46};
  static constexpr size_t most = 512, kept = 251;
  BlockHeader header;
  uint64_t id;  // the same in all of its ranks
  uint32_t rank, ranks;
  Ref name;
  uint32_t tid;                 // that called the latest
  uint64_t called;              // the latest one's number
  uint64_t last_ns;             // and its time
  uint64_t longest_gap_ns;      // between two calls
  uint64_t ended_ns;            // when it was destroyed or aborted, or 0
  CollectiveCall recent[kept];  // each at its number modulo `kept`
};

// The calls of one kind, from one stack, on one rank of a communicator. Written under its lock.
struct CollectiveSiteBlock {
  static constexpr BlockType type{47};
  static constexpr size_t most = 16'384;
  BlockHeader header;
  uint64_t communicator;
  uint32_t rank;
  StackRef stack;
  Ref range;  // of the latest
  Collective kind;
  uint8_t reserved[3];
  uint64_t count, bytes;
};

// NCCL launched a kernel on this thread, between these two times. That stands for all calls on the
// communicator since its last launch. The kind and the stack are those of the first.
struct CollectiveEvent {
  EventStart<9, 7> head{};
  Collective kind = Collective::other;
  uint8_t reserved = 0;
  StackRef stack = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t communicator = 0;
  uint64_t number = 0;  // 0 if it has none
  uint64_t bytes = 0;
  uint32_t rank = 0, calls = 0;

  bool is_sound() const { return kind <= Collective::receive; }
};

static_assert(sizeof(CommunicatorBlock) == 4080 && sizeof(CollectiveSiteBlock) == 48);
static_assert(sizeof(CollectiveEvent) == 56);

}  // namespace cutrace
