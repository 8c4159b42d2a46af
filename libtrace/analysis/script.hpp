// The end of a run as one GPU saw it: what the host did, and the work that came of it.
#pragma once

#include <map>
#include <vector>

#include "analysis/facts.hpp"
#include "analysis/fix.hpp"

namespace cutrace {

// The threads that feed the GPU are taken as one, which is at each moment the next to submit.
struct Script {
  // It begins where the one before ends.
  struct Piece {
    uint64_t end_ns = 0;
    uint32_t kind = 0;
    bool waits = false;  // a call that returns only once earlier work is over
  };

  struct Work {
    uint64_t start_ns = 0, end_ns = 0;
    uint64_t ready_ns = 0;         // when the host had done its part
    uint64_t awaited_ns = 0;       // its end, unless its own call waited for only some of it
    uint32_t kind = 0, piece = 0;  // the piece holds `ready_ns`
    bool is_in_call = false;       // its call waited for it, and `ready_ns` is that call's start
  };

  // Its figures are of the time after warm-up.
  struct Kind {
    Moment moment;
    uint64_t time_ns = 0;
    uint64_t budget_ns = 0;  // of that, what the budget has: the GPU was busy with it, or idle
  };

  bool had_cupti = true;  // whose cost is hidden in the calls
  uint64_t from_ns = 0, steady_from_ns = 0;
  uint64_t skipped_ns = 0;  // after warm-up, between the parts of the run that count
  std::vector<Piece> pieces;
  std::vector<Work> work;        // by start
  std::vector<uint32_t> by_end;  // places in `work`, by `awaited_ns`
  std::vector<Kind> kinds;

  uint64_t start_of(size_t piece) const { return piece > 0 ? pieces[piece - 1].end_ns : from_ns; }
  uint64_t steady_ns() const { return minus(start_of(pieces.size()), steady_from_ns + skipped_ns); }
};

// One for each GPU of the budget that the events have work for. Together they hold the last 100,000
// calls at most.
std::map<DeviceId, Script> scripts_of(const Facts& facts);

}  // namespace cutrace
