// Which launch made the GPU fault. docs/reference/failures.md has the rules.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// The launches of one kernel or graph, from one line, that are not known to have finished.
struct Suspect {
  Ref work = 0;
  Where where;
  uint64_t count = 0;
  uint64_t oldest_ns = 0;
  bool has_own_line = false;  // or else it is that of the kernel's other launches
  bool is_new = false;        // no launch of it from that line had ever finished
};

struct GpuFault {
  const FaultBlock& block;
  std::vector<Suspect> suspects{};  // new ones first, and then the oldest
  bool has_all_suspects = true;     // or else the timeline begins too late

  bool is_certain() const {
    return suspects.size() == 1 && has_all_suspects && suspects[0].has_own_line;
  }
  // The only one, or the only new one. Null otherwise.
  const Suspect* likeliest() const;
};

// Nothing unless a call returned a fault.
std::optional<GpuFault> gpu_fault(const Facts& facts);

}  // namespace cutrace
