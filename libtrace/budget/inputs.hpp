// What the budget is made from, whether the records are arriving now or are read from a capture.
#pragma once

#include <vector>

#include "format/budget_layout.hpp"

namespace cutrace {

struct HostCall {
  uint64_t start_ns = 0, end_ns = 0;
  uint32_t correlation = 0;
  StackRef stack = 0;
  Ref range = 0;
  Spent spent = Spent::other_call;
  DeviceId device = no_device;
  bool launches : 1 = false;  // so a record of its work must come
  bool waits : 1 = false;     // until earlier work is over
  bool starts_cuda : 1 = false;
};

constexpr Spent spent_in(Category category) {
  constexpr Spent by_category[] = {Spent::other_call, Spent::loading,   Spent::allocating,
                                   Spent::allocating, Spent::launching, Spent::syncing,
                                   Spent::copying,    Spent::loading};
  return category <= Category::load ? by_category[static_cast<size_t>(category)]
                                    : Spent::other_call;
}

// `site` may be null.
inline HostCall host_call(const CallEvent& call, Category category, const SiteBlock* site) {
  const bool starts_cuda = site != nullptr && site->cause == Cause::startup;
  return {.start_ns = call.start_ns,
          .end_ns = call.end_ns(),
          .correlation = call.correlation,
          .stack = site != nullptr ? site->stack : 0,
          .range = site != nullptr ? site->range : 0,
          .spent = starts_cuda ? Spent::loading : spent_in(category),
          .device = call.device,
          .launches = call.submits && call.correlation != 0,
          .waits = call.result() == 0 && call.drains != Drains::nothing,
          .starts_cuda = starts_cuda};
}

// Time inside a call that was not the call's own: `loading` or `tracer`.
struct CallStall {
  uint64_t start_ns = 0, end_ns = 0;
  Spent spent = Spent::tracer;
};

// Some nodes of a graph. They have its time in proportion to their weight.
struct WorkShare {
  StackRef stack = 0;  // that captured them; if 0, they go to the graph's launch
  Ref range = 0, work = 0;
  uint32_t count = 0;
  uint64_t weight = 0;
  bool estimated = false;
};

struct DeviceWork {
  uint64_t start_ns = 0, end_ns = 0;
  uint32_t correlation = 0;
  Ref work = 0;
  DeviceId device = 0;
  bool computes = false;  // a kernel or a graph
  bool is_wanted = true;  // submitted in a span that counts
  std::vector<WorkShare> shares{};
};

inline DeviceWork device_work(const GpuEvent& work) {
  return {work.start_ns,    work.end_ns,
          work.correlation, work.work,
          work.device,      work.kind == WorkKind::kernel || work.kind == WorkKind::graph};
}

// `part` in `whole` of an amount, rounded down.
inline uint64_t portion(uint64_t amount, uint64_t part, uint64_t whole) {
  __extension__ using Wide = unsigned __int128;
  return part >= whole ? amount : static_cast<uint64_t>(Wide{amount} * part / whole);
}

}  // namespace cutrace
