#pragma once

#include <array>
#include <atomic>

#include "format/event_ring.hpp"
#include "record/call_sites.hpp"
#include "record/capture_window.hpp"
#include "record/live_cells.hpp"
#include "record/work_names.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// Writes one thread's calls to the capture, with no lock once it has seen a call and its kernel.
// When the thread exits, the next new thread carries on with the same blocks.
class ThreadRecorder {
 public:
  explicit ThreadRecorder(Recorder& process);

  void attach(uint32_t tid);

  // In two steps, so that what a first call costs the tracer stays outside the time measured.
  void prepare(const CallType& type) {
    if (!stats_[type.id].asked) [[unlikely]] {
      ask_for_stats(type);
    }
    call = {.type = &type, .scope = type.scope};
  }
  void start(uint64_t start_ns) {
    call.start_ns = start_ns;
    call.in_window = window_.contains(start_ns);
    store(block_->since_ns, start_ns);
    publish(block_->open_call, call.type->id);
  }
  // `in_place` says that the thread's stack is still the call's.
  void finish(int result, uint64_t end_ns, bool in_place = true);
  void abandon() { publish(block_->open_call, 0); }

  // Makes the WorkBlock of a CUfunction, CUkernel or CUgraphExec the current call's subject.
  void launches(WorkKind kind, uint64_t handle) {
    const FlatMap<Ref>::Key key{handle, names_.generation(kind) << 2 | static_cast<uint64_t>(kind)};
    call.subject = launched_.find(key);
    if (call.subject == 0) [[unlikely]] {
      learn_work(kind, key);
    }
  }

  void count_range(RangeStyle style, const RangeName& name, uint64_t start_ns, uint64_t end_ns) {
    if (window_.contains(end_ns)) sites.count_range(style, name, start_ns, end_ns, events_);
  }

  // When the open call began, or UINT64_MAX. Safe from any thread.
  uint64_t open_since() const {
    return load(block_->open_call) != 0 ? load(block_->since_ns) : UINT64_MAX;
  }

  uint32_t id() const { return load(block_->tid); }
  Recorder& process() const { return process_; }

  CurrentCall call;
  CauseJudge causes;
  CallSites sites;
  std::atomic<bool> in_hook{false};  // see CallGate

 private:
  struct Stats {
    CallStatsBlock* block = nullptr;
    bool shared = false;  // with other threads, for want of room
    bool asked = false;
  };

  struct Outcome {
    int result = 0;
    uint64_t duration_ns = 0;
    bool submits = false;
    Ref site = 0;
  };

  void ask_for_stats(const CallType& type);
  void learn_work(WorkKind kind, FlatMap<Ref>::Key key);
  void keep_slow(CallStatsBlock& stats, const Outcome& outcome) const;
  void count_shared(CallStatsBlock* stats, const Outcome& outcome) const;
  void count(CallStatsBlock& stats, const Outcome& outcome) const;
  void record(const Outcome& outcome);
  void record_memory();

  Recorder& process_;
  WorkNames& names_;
  const CaptureWindow& window_;
  uint64_t samples_ = 0, until_sample_ = 1;
  ThreadBlock spare_block_{};
  ThreadBlock* block_;
  EventWriter events_;
  LiveCells cells_;
  FlatMap<Ref> launched_;
  std::array<Stats, max_calls> stats_{};
};

}  // namespace cutrace
