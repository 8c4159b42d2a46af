#pragma once

#include "record/call_totals.hpp"
#include "record/cause_judge.hpp"

namespace cutrace {

// One thread's totals by site and by NVTX range, in one account.
class SiteTotals {
 public:
  explicit SiteTotals(CallTotals& totals) : totals_(totals) {}

  // Returns the call's SiteBlock, or 0 when there is no room.
  Ref count(const CurrentCall& call, const Outcome& outcome, const CauseJudge& judge);
  // False when there is no room.
  bool count_range(RangeStyle style, Ref text, uint64_t duration_ns);

 private:
  SiteBlock* new_site(const CurrentCall& call, Cause cause, StackRef stack, Ref range);
  SiteBlock* placeless_site(const CallType& type, DeviceId device, Cause cause);

  CallTotals& totals_;
  FlatMap<SiteBlock*> sites_;
  FlatMap<RangeBlock*> ranges_;
  bool out_of_room_ = false;
};

}  // namespace cutrace
