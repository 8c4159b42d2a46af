#pragma once

#include <array>

#include "format/event_ring.hpp"
#include "record/live_cells.hpp"
#include "record/repeats.hpp"
#include "record/site_totals.hpp"

namespace cutrace {

// Writes one thread's calls to one account, with no lock once it has seen a call and its site.
class ThreadTotals {
 public:
  ThreadTotals(CallTotals& totals, EventRing& ring);

  // What follows is this thread's, in the account as it is now.
  void pass_to(uint32_t tid);
  AccountId account() const { return account_; }
  bool has_gpu_records() const { return totals_.has_gpu_records(); }
  void leave_chunk() { events_.leave_chunk(); }

  bool is_prepared(const CallType& type) const { return stats_[type.id].asked; }
  void prepare(const CallType& type) {
    if (!is_prepared(type)) [[unlikely]] {
      ask_for_stats(type);
    }
  }
  void open(CallId call, uint64_t start_ns) {
    store(block_->since_ns, start_ns);
    publish(block_->open_call, call);
  }
  // Returns its SiteBlock, or 0.
  Ref record(const CurrentCall& call, const Outcome& outcome, const CauseJudge& judge);
  // Null if it shares one with other threads.
  CallStatsBlock* own_stats(const CallType& type) const {
    return stats_[type.id].shared ? nullptr : stats_[type.id].block;
  }
  // For a call that succeeded, has no cause, and is not among the slowest.
  void record_repeat(const CallType& type, const Repeat& repeat, uint64_t start_ns,
                     uint64_t duration_ns, uint64_t bytes);
  // After the record, so that the collector always finds the call in one place or the other.
  void close(uint64_t end_ns) {
    publish(block_->open_call, 0);
    publish(block_->since_ns, end_ns);
    returned_ns_ = end_ns;
  }
  void abandon() { publish(block_->open_call, 0); }

  void write(const CollectiveEvent& event) { events_.write(event); }
  void count_range(RangeStyle style, Ref name, uint64_t start_ns, uint64_t end_ns);
  void add_recording_time(uint64_t time_ns) { add(block_->recording_ns, time_ns); }

  uint64_t recording_ns() const { return load(block_->recording_ns); }
  uint64_t last_return_ns() const { return returned_ns_; }  // not of an abandoned call

  // When the open call began, or UINT64_MAX. Safe from any thread, as are the next three.
  uint64_t open_since() const {
    return load(block_->open_call) != 0 ? load(block_->since_ns) : UINT64_MAX;
  }
  uint64_t last_call_ns() const { return load(block_->since_ns); }  // its end, unless it is open
  CallId open_call() const { return static_cast<CallId>(load(block_->open_call)); }
  uint32_t id() const { return tid_.load(std::memory_order_relaxed); }

 private:
  struct Stats {
    CallStatsBlock* block = nullptr;
    bool shared = false;  // with other threads, for want of room
    bool asked = false;
  };

  void ask_for_stats(const CallType& type);
  void keep_slow(CallStatsBlock& stats, const CurrentCall& call, uint64_t duration_ns,
                 Ref site) const;
  void count(CallStatsBlock& stats, const CurrentCall& call, const Outcome& outcome,
             Ref site) const;
  void count_shared(CallStatsBlock* stats, const CurrentCall& call, Outcome outcome,
                    Ref site) const;
  Ref count_in_cell(const CallType& type, bool is_launch, Ref work, uint64_t start_ns,
                    uint64_t duration_ns);
  void record_memory(const CurrentCall& call);

  CallTotals& totals_;
  const MemoryTotals* memory_;
  AccountId account_;
  std::atomic<uint32_t> tid_{0};  // the block's is gone if someone empties the file
  ThreadBlock* block_;
  uint64_t returned_ns_ = 0;
  EventWriter events_;
  SiteTotals sites_;
  LiveCells cells_;
  ThreadBlock spare_block_{};
  std::array<Stats, max_calls> stats_{};
};

}  // namespace cutrace
