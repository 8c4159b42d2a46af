// The lines of which more and more is live as the run goes on.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// "tensors", "streams" and so on.
constexpr std::string_view plural_of(Held kind) {
  constexpr std::string_view names[] = {"tensors", "streams", "events", "graphs", "modules"};
  return names[static_cast<size_t>(kind)];
}

struct Growth {
  Where where;
  std::optional<Held> held{};  // nothing for CUDA's own allocations
  DeviceId device = no_device;
  TimeSpan span{};
  LivePoint live{};
  uint64_t made = 0;

  // For allocations.
  CallId call = 0;
  MemoryKind kind = MemoryKind::device;
  uint64_t in_calls_ns = 0;
  std::vector<const AllocationSiteBlock*> sites{};

  // What it adds in a step, where there are steps.
  std::optional<uint64_t> bytes_a_step(const Facts& facts) const;
};

// Most bytes first, and then the handles. After a failure, what was freed in the end counts too.
std::vector<Growth> growths_in(const Facts& facts, bool has_failed = false);

}  // namespace cutrace
