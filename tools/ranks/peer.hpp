// What a process's capture says about its part in collectives. It keeps no pointer into that.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/collectives.hpp"

namespace cutrace {

// One rank of a communicator.
struct Seat {
  struct Call {
    uint64_t bytes = 0;
    Collective kind = Collective::other;
    uint32_t line = 0;  // among the peer's
  };
  struct Timed {
    uint64_t number = 0, ran_ns = 0, exposed_ns = 0;
  };

  // Null unless it is among the latest.
  const Call* call(uint64_t number) const {
    return number <= called && called - number < recent.size() ? &recent[called - number] : nullptr;
  }

  uint64_t communicator = 0;
  uint32_t rank = 0;
  uint64_t called = 0;
  uint64_t silent_ns = 0;  // from its latest call, for as long as it is known to have lived
  uint64_t longest_gap_ns = 0;
  std::vector<Call> recent;                                     // newest first
  std::map<std::pair<Collective, uint32_t>, uint64_t> by_line;  // how many calls

  // Of the launches that need all ranks, after warm-up, as far as the timeline goes.
  std::vector<Timed> timed;
  double launches_per_ns = 0;
  uint64_t span_ns = 0;
};

struct Peer {
  std::vector<Seat> seats;
  std::vector<uint32_t> cards;     // those that are known, as DeviceBlock names them
  std::vector<std::string> lines;  // a line is empty where it is unknown
  // "at loader.py:88, blocked in read", for a process that has not exited. The line is its site.
  std::string whereabouts, site;

  // Shares of the time of the GPU that has most communication exposed.
  double hidden = 0, exposed = 0;
  // Its budget in shares, less NCCL's kernels: all of each cause, and the largest lines.
  std::array<double, spent_kinds> by_cause{};
  std::map<std::pair<Spent, std::string>, double> by_line;
};

// It has no seats unless the process used NCCL.
Peer peer_of(const Facts& facts);

}  // namespace cutrace
