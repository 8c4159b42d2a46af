// NCCL's collectives in one process: how long they ran, and how much of that other work hid.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// "all-reduce" and so on.
std::string_view name_of(Collective kind);

// The time of NCCL's kernels after warm-up, as far as the timeline goes.
struct Communication {
  DeviceId device = no_device;
  uint64_t span_ns = 0;
  uint64_t hidden_ns = 0;   // behind another kernel
  uint64_t exposed_ns = 0;  // which includes waiting for other ranks
};

// For each GPU that ran any. In `light` it is an estimate.
std::vector<Communication> communication_in(const Facts& facts);

// One launch after warm-up. `light` times only some.
struct CollectiveRun {
  const CollectiveEvent* event = nullptr;
  std::optional<uint64_t> ran_ns{};
  uint64_t exposed_ns = 0;
};

std::vector<CollectiveRun> collective_runs(const Facts& facts);

// The calls of one kind, from one line, on one rank of a communicator.
struct CollectiveRow {
  Where where;
  Collective kind = Collective::other;
  const CommunicatorBlock* communicator = nullptr;
  uint64_t count = 0, bytes = 0;
  uint64_t timed = 0, timed_bytes = 0, timed_ns = 0;  // of the calls whose kernel's time is known

  // In GB/s, which is bytes a nanosecond. The bus's rate is that of the busiest link.
  std::optional<double> rate() const;
  std::optional<double> bus_rate() const;
};

// Most bytes first.
std::vector<CollectiveRow> collective_rows(const Facts& facts);

}  // namespace cutrace
