#pragma once

#include <array>
#include <atomic>

#include "capture/event_ring.hpp"
#include "record/call_table.hpp"
#include "record/live_cells.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

class Recorder;

// The call that a thread is in. Each source that sees it adds what it knows.
struct CurrentCall {
  const CallType* type = nullptr;
  uint64_t start_ns = 0;
  uint64_t startup_ns = 0;
  uint64_t bytes = 0;
  uint32_t correlation = 0, context = 0, stream = 0;
  Ref work = 0;
  WaitScope scope = WaitScope::never;
  bool captured = false;  // into a graph, so nothing ran
};

// Writes one thread's calls to the capture, with no lock once it has seen a call and its kernel.
// When the thread exits, the next new thread carries on with the same blocks.
class ThreadRecorder {
 public:
  explicit ThreadRecorder(Recorder& process);

  void attach(uint32_t tid);

  // In two steps, so that what a first call costs the tracer stays outside the time measured.
  void prepare(const CallType& type);
  void start(uint64_t start_ns) {
    call.start_ns = start_ns;
    store(block_->since_ns, start_ns);
    publish(block_->open_call, call.type->id);
  }
  void finish(int result, uint64_t end_ns);
  void abandon() { publish(block_->open_call, 0); }

  // The WorkBlock of a CUfunction, CUkernel or CUgraphExec.
  Ref work_of(WorkKind kind, uint64_t handle);

  // When the open call began, or UINT64_MAX. Safe from any thread.
  uint64_t open_since() const {
    return load(block_->open_call) != 0 ? load(block_->since_ns) : UINT64_MAX;
  }

  Recorder& process() const { return process_; }

  CurrentCall call;
  std::atomic<bool> in_hook{false};  // see CallGate

 private:
  struct Stats {
    CallStatsBlock* block = nullptr;
    bool shared = false;  // with other threads, for want of room
    bool asked = false;
  };

  void count(CallStatsBlock& stats, int result, uint64_t duration_ns, bool submits) const;

  Recorder& process_;
  ThreadBlock spare_block_{};
  ThreadBlock* block_;
  EventWriter events_;
  LiveCells cells_;
  FlatMap<Ref> works_;
  std::array<Stats, max_calls> stats_{};
};

}  // namespace cutrace
