#pragma once

#include <unordered_map>
#include <vector>

#include "collect/budget_tracker.hpp"
#include "collect/busy_time.hpp"
#include "collect/graph_shares.hpp"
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
  WaitTracker(Recorder& process, Account& account)
      : process_(process),
        account_(account),
        tail_(process.ring, account.id()),
        events_(process.ring, account),
        busy_(account),
        paging_(process, account),
        budget_(process, account),
        graph_shares_(process, account) {}

  // No more will come, so the ring can have its chunk back.
  void finish() { events_.leave_chunk(); }

  // Judges the calls that ended before the batch's `complete_until_ns`.
  void advance(const GpuRecords& batch);

 private:
  struct Submission {
    uint64_t returned_ns = 0;
    Ref graph = 0;
  };

  void take_call(const CallEvent& call);
  bool is_counted(const GpuEvent& record) const;
  void count_run(const GpuEvent& record);
  void take_record(GpuEvent record);
  uint64_t take_finished_graphs(uint64_t complete_until_ns);
  void settle(const CallEvent& call);
  Stalls take_stalls(const CallEvent& call, const SiteBlock* site);
  void add_culprit(CallId call, const Blame& blame);
  void add_own_cost(const CallEvent& call, uint64_t gpu_ns);
  void prune(uint64_t needed_from_ns, uint64_t complete_until_ns);

  Recorder& process_;
  Account& account_;
  EventTail tail_;
  EventWriter events_;
  BusyTime busy_;
  PagingTracker paging_;
  BudgetTracker budget_;
  GraphShares graph_shares_;
  PendingStalls stalls_;
  std::vector<CallEvent> pending_;
  std::vector<FinishedWork> finished_;                    // ordered by end
  std::unordered_map<uint32_t, GpuEvent> open_graphs_;    // by launch; its records so far, as one
  std::unordered_map<uint32_t, Submission> submissions_;  // graph launches, and slow submissions
  std::vector<std::pair<uint32_t, Ref>> sites_;  // of recent submissions, by correlation id
};

}  // namespace cutrace
