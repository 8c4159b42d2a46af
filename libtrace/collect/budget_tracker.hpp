#pragma once

#include "budget/budgeter.hpp"
#include "collect/gpu_records.hpp"
#include "record/recorder.hpp"

namespace cutrace {

Stack stack_in(const CaptureWriter& writer, StackRef stack);

// Feeds the budget as the run goes on, and keeps its totals in the capture. For the collector.
class BudgetTracker {
 public:
  BudgetTracker(Recorder& process, Account& account, bool samples_lines = false);

  void add(const CallEvent& call, uint32_t tid);
  void add(const SampleEvent& sample);
  void add(const RangeEvent& range) { budgeter_.add(range); }
  void add(const StallRecord& stall);
  void add(const GpuEvent& work, bool is_counted, std::vector<WorkShare> shares);

  // The calls were open at `polled_ns`, and the ring has been read since.
  void advance(uint64_t complete_until_ns, const std::vector<OpenCall>& open, uint64_t polled_ns);

 private:
  void publish_totals();

  Recorder& process_;
  Account& account_;
  Budgeter budgeter_;
  uint64_t placed_calls_ = 0, recording_before_ns_;
  uint64_t polled_ns_ = 0;
  bool has_room_ = true;  // for more rows
};

}  // namespace cutrace
