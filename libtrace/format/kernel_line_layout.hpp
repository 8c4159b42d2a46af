// Where the warps of kernels were, from `cutrace lines`. layout.hpp has the rules for all blocks.
#pragma once

#include <array>
#include <string_view>

#include "format/layout.hpp"

namespace cutrace {

struct StallReason {
  std::string_view name;  // NVIDIA's
  std::string_view words;
};

// In the order of a block's counts. The last stands for any that a newer GPU has.
inline constexpr StallReason stall_reasons[] = {
    {"selected", "running"},
    {"not_selected", "ready, behind other warps"},
    {"long_scoreboard", "waiting for global memory"},
    {"short_scoreboard", "waiting for shared memory or a special function"},
    {"lg_throttle", "waiting for room to load or store"},
    {"mio_throttle", "waiting for room to use shared memory or a special function"},
    {"tex_throttle", "waiting for room to read a texture"},
    {"math_pipe_throttle", "waiting for a free arithmetic unit"},
    {"wait", "waiting for the result of arithmetic"},
    {"barrier", "waiting for other warps at a barrier"},
    {"membar", "waiting at a memory fence"},
    {"branch_resolving", "waiting for a branch"},
    {"no_instructions", "waiting for its instructions"},
    {"imc_miss", "waiting for a constant"},
    {"dispatch_stall", "waiting to be dispatched"},
    {"drain", "waiting for its stores, as it ends"},
    {"sleeping", "asleep"},
    {"gmma", "waiting for the tensor cores"},
    {"warpgroup_arrive", "waiting for its warp group"},
    {"misc", "waiting for another reason"},
};

using StallCounts = std::array<uint64_t, std::size(stall_reasons)>;

// One source line of one function, or one instruction of a function that has no lines.
struct KernelLineBlock {
  static constexpr BlockType type{50};
  static constexpr size_t most = 65'536;
  BlockHeader header;
  Ref work;
  Ref file;       // 0 if it has no line
  uint64_t line;  // or else the instruction's offset in the function
  StallCounts samples;
};

// A capture has this if kernels were to be sampled.
struct KernelSamplingBlock {
  static constexpr BlockType type{51};
  static constexpr size_t most = 1;
  BlockHeader header;
  uint64_t lost;  // samples that the GPU dropped, or that found no room
  Ref problem;    // why some GPU was not sampled, or not to its end, with the fix
  uint32_t reserved;
};

static_assert(sizeof(KernelLineBlock) == 184 && sizeof(KernelSamplingBlock) == 24);

}  // namespace cutrace
