#pragma once

#include <array>
#include <atomic>

#include "calls/call_table.hpp"
#include "record/call_totals.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// One thread's share of the table of launch and sync latency by live allocation count.
//
// A cell is one call, one kernel, and one visit to a range of counts. Visits are what tell a count
// from drift: a program that returns to a count gets a second cell for it.
class LiveCells {
 public:
  struct Sample {
    Ref work = 0;  // for a launch
    uint64_t managed = 0, pinned = 0;
    uint64_t start_ns = 0, duration_ns = 0;
  };

  explicit LiveCells(CallTotals& totals)
      : account_(totals.account), cells_made_(totals.live_cells_made) {}

  // Its account has been opened anew.
  void restart() {
    last_ = {};
    visits_ = launches_since_sync_ = 0;
    ranges_ = epoch_ = last_launched_ = 0;
  }

  // Returns the cell that took the sample, or 0 if the table is full.
  Ref record(const CallType& type, bool is_launch, const Sample& sample);

 private:
  // The last launch's cell and the last sync's, which the next one mostly shares.
  struct Last {
    uint64_t what = 0, managed = 0, pinned = 0;
    LiveCellBlock* block = nullptr;
  };

  LiveCellBlock* enter(const CallType& type, Sample sample, Ref work, bool mixed);
  LiveCellBlock* cell(const CallType& type, Ref work, bool mixed);
  LiveCellBlock* new_cell(const CallType& type, Ref work, bool mixed,
                          FlatMap<LiveCellBlock*>::Key key);

  Account& account_;
  uint64_t launches_since_sync_ = 0;
  Ref last_launched_ = 0;
  std::array<Last, 2> last_{};
  std::atomic<uint32_t>& cells_made_;  // by all threads, which is where the limit applies
  FlatMap<LiveCellBlock*> cells_;
  uint32_t ranges_ = 0;  // of the managed and the pinned count
  uint64_t visits_ = 0;
  uint32_t epoch_ = 0;
  bool out_of_room_ = false;
};

}  // namespace cutrace
