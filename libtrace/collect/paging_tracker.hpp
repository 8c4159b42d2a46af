#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collect/gpu_records.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Joins page faults and migrations to allocations by address, and to kernels by time, since their
// records name neither. For the collector thread. An attach has none.
class PagingTracker {
 public:
  PagingTracker(Recorder& process, Account& account) : process_(process), account_(account) {
    if (account.is_whole_run()) process.ledger.take_managed();
  }

  void add_work(const GpuEvent& work, bool in_window);
  void advance(const std::vector<PagingEvent>& arrived, uint64_t complete_until_ns);

 private:
  struct Span : ManagedSpan {
    std::optional<DeviceId> place{};  // that it last moved to, where `no_device` is the host
    DeviceId last_device = no_device;
  };

  struct Run {
    uint64_t start_ns = 0, end_ns = 0;
    Ref work = 0;
    DeviceId device = 0;
    bool in_window = true;
    uint64_t faulted_until_ns = 0;
    std::map<Ref, uint64_t> fault_ns{};  // by allocation site
  };

  void add_span(const ManagedSpan& span);
  Span* span_at(uint64_t address);
  Run* run_at(uint64_t time_ns, DeviceId device);
  PagingFigures* figures(Ref site, Ref work, DeviceId device);
  void take(const PagingEvent& record);
  void take_move(const PagingEvent& record, Span* span, PagingFigures& into);
  void close(const Run& run);

  Recorder& process_;
  Account& account_;
  std::vector<PagingEvent> records_;
  std::vector<ManagedSpan> new_spans_;
  std::vector<Run> runs_;
  std::map<uint64_t, Span> spans_;  // the latest allocation at each address
};

}  // namespace cutrace
