// The blocks about GPUs and their work. layout.hpp has the rules for all blocks.
#pragma once

#include "format/layout.hpp"

namespace cutrace {

struct GraphMember {
  Ref kernel;
  uint32_t nodes;
};

// A kernel, a graph, or a kind of copy; followed by `members` GraphMembers. Never changes.
struct WorkBlock {
  static constexpr BlockType type{6};
  BlockHeader header;
  WorkKind kind;
  CopyDirection direction;
  uint8_t is_pageable;  // in `light`: a large copy, whose host memory is known not to be pinned
  uint8_t reserved;
  Ref name;
  Ref symbol;  // a kernel's mangled name
  uint32_t members;
};

struct RunFigures {
  uint64_t count = 0, total_ns = 0, min_ns = 0, max_ns = 0, bytes = 0;
};

// The runs of one piece of work on one device. Written by the collector thread.
struct RunsBlock {
  static constexpr BlockType type{27};
  BlockHeader header;
  Ref work;
  uint32_t device;
  RunFigures figures;
};

struct SmLimits {
  int32_t threads, registers, shared_bytes;
  int32_t registers_per_block, shared_bytes_per_block, opt_in_shared_bytes_per_block;
  int32_t driver_shared_bytes_per_block;
};

// Never changes. A figure that the driver did not give is -1.
struct DeviceBlock {
  static constexpr BlockType type{11};
  BlockHeader header;
  int32_t ordinal;
  Ref name;
  int32_t multiprocessors, concurrent_managed_access, compute_major, compute_minor;
  SmLimits limits;
  uint32_t card;  // the start of its UUID, by which processes that share it are known, or 0
};

// When a device was running recorded work. Written by the collector thread.
struct BusyBlock {
  static constexpr BlockType type{28};
  BlockHeader header;
  uint64_t device;
  uint64_t busy_ns;
};

// The program has let one device's work wait for an event of another's. Never changes.
struct LinkBlock {
  static constexpr BlockType type{29};
  BlockHeader header;
  DeviceId device, waits_for;
};

static_assert(sizeof(WorkBlock) == 24 && sizeof(RunsBlock) == 56 && sizeof(DeviceBlock) == 64);
static_assert(sizeof(BusyBlock) == 24 && sizeof(LinkBlock) == 12);

}  // namespace cutrace
