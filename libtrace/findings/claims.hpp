// What a finding accounts for. It is all that one finder learns of another, and keeps one cause
// from being reported twice.
#pragma once

#include <algorithm>
#include <set>
#include <string_view>

#include "analysis/fix.hpp"
#include "analysis/locator.hpp"

namespace cutrace {

enum class TimeKind {
  calls,           // spent in calls, doing what they were asked to
  waiting,         // spent in calls that are not meant to wait, waiting for the finding's culprit
  held_in_driver,  // by which calls that never wait for the GPU took longer than they need to
  launch_gaps,     // for which a GPU stood idle until the host's next launch
  held_on_gpu,     // for which work was ready, and other work kept it from starting
  paging,          // of page faults and migrations
  running,         // for which the finding's culprit ran
};

struct Claims {
  std::set<const SiteBlock*> calls;
  std::set<const Location*> paging;               // of the memory that these lines allocated
  std::set<const Location*> loading;              // of code, at these lines
  std::set<std::string_view> library_setups;      // all that these libraries do to set up
  std::set<std::pair<TimeKind, DeviceId>> times;  // all of a kind; `no_device` is on every GPU
  Shares rows;  // of the budget, where they are not just what the finding's fix removes

  bool has(const SiteBlock& site) const { return calls.contains(&site); }
  bool has(TimeKind kind, DeviceId device) const {
    return std::any_of(times.begin(), times.end(), [&](const auto& claimed) {
      return claimed.first == kind && may_be_same(claimed.second, device);
    });
  }

  void add(const Claims& more) {
    calls.insert(more.calls.begin(), more.calls.end());
    paging.insert(more.paging.begin(), more.paging.end());
    loading.insert(more.loading.begin(), more.loading.end());
    library_setups.insert(more.library_setups.begin(), more.library_setups.end());
    times.insert(more.times.begin(), more.times.end());
  }
};

}  // namespace cutrace
