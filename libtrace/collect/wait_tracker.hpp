#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "collect/busy_time.hpp"
#include "collect/paging_tracker.hpp"
#include "collect/pending_stalls.hpp"
#include "format/event_ring.hpp"
#include "record/recorder.hpp"
#include "waits/wait_attribution.hpp"

namespace cutrace {

// Joins GPU records to the calls that waited for them, and keeps the totals in the capture. It
// learns of calls by following the event ring, so it costs the program's threads nothing.
// For one thread: the collector's.
class WaitTracker {
 public:
  explicit WaitTracker(Recorder& process)
      : process_(process),
        tail_(process.ring),
        events_(process.ring),
        busy_(process.header().gpu_busy_ns),
        paging_(process) {}

  // Judges the calls that ended before the batch's `complete_until_ns`.
  void advance(const GpuRecords& batch);

 private:
  struct Submission {
    uint64_t returned_ns = 0;
    Ref graph = 0;
  };

  void take_call(const CallEvent& call);
  void take_record(GpuEvent record);
  uint64_t take_finished_graphs(uint64_t complete_until_ns);
  void settle(const CallEvent& call);
  Stalls take_stalls(const CallEvent& call, const SiteBlock* site);
  void add_culprit(CallId call, const Blame& blame);
  void add_own_cost(const CallEvent& call, uint64_t gpu_ns);
  void prune(uint64_t needed_from_ns, uint64_t complete_until_ns);

  template <typename Block, typename Key, typename Fill>
  Block* block_for(std::map<Key, Block*>& blocks, Key key, Need need, Fill&& fill);

  Recorder& process_;
  EventTail tail_;
  EventWriter events_;
  BusyTime busy_;
  PagingTracker paging_;
  PendingStalls stalls_;
  std::vector<CallEvent> pending_;
  std::vector<FinishedWork> finished_;                    // ordered by end
  std::unordered_map<uint32_t, GpuEvent> open_graphs_;    // by launch; its records so far, as one
  std::unordered_map<uint32_t, Submission> submissions_;  // graph launches, and slow submissions
  std::map<CallId, CallWaitsBlock*> waits_;
  std::map<std::pair<CallId, Ref>, CulpritBlock*> culprits_;
  std::map<Ref, LiveOwnCostBlock*> own_costs_;
};

}  // namespace cutrace
