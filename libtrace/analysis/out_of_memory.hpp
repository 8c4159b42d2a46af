// Why a GPU had no memory left. docs/reference/failures.md has the rules.
#pragma once

#include "analysis/growth.hpp"

namespace cutrace {

enum class Shortage { too_large, leak, fragmentation, neighbour };

// What one line held as the request failed.
struct HolderRow {
  StackRef stack = 0;
  bool are_tensors = false;
  LivePoint held{};
  bool grows = false;
  std::optional<uint64_t> bytes_a_step{};
};

struct OutOfMemory {
  const OutOfMemoryBlock& block;
  bool went_on = false;  // the program recovered
  Shortage cause = Shortage::too_large;
  std::vector<HolderRow> holders{};  // most first; a row with no stack has the rest
  std::optional<Growth> leak{};      // the largest, if that is the cause

  bool knows_gpu() const { return block.total_bytes != 0; }
  uint64_t unused_cache_bytes() const { return minus(block.cache_bytes, block.tensor_bytes); }
  // In other processes, and in CUDA's own state.
  uint64_t elsewhere_bytes() const {
    return minus(block.total_bytes, block.free_bytes + block.allocated_bytes);
  }
  // The GPU had room, so a limit of the program's own refused it.
  bool met_limit() const;
};

// Nothing unless some request failed.
std::optional<OutOfMemory> out_of_memory(const Facts& facts);

}  // namespace cutrace
