#pragma once

#include <atomic>
#include <memory>

#include "memory/ledger.hpp"
#include "record/call_origin.hpp"
#include "record/capture_window.hpp"
#include "record/devices.hpp"
#include "record/repeats.hpp"
#include "record/thread_totals.hpp"
#include "record/work_names.hpp"
#include "record/work_timer.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// Follows one thread's calls, and gives each to the accounts that count it. When the thread exits,
// the next new thread carries on with the same blocks.
class ThreadRecorder {
 public:
  explicit ThreadRecorder(Recorder& process);

  void pass_to(uint32_t tid);

  // In two steps, so that what a first call costs the tracer stays outside the time measured.
  void prepare(const CallType& type) {
    run_.prepare(type);
    call = {.type = &type, .scope = type.scope, .drains = type.drains};
  }
  void start(uint64_t start_ns) {
    call.start_ns = start_ns;
    call.in_window = window_.contains(start_ns);
    run_.open(call.type->id, start_ns);
  }
  // The open call is that attach's too. True if that needed new blocks, which takes a while.
  bool share_with(CallTotals& attach);
  // `in_place` says that the thread's stack is still the call's.
  void finish(int result, uint64_t end_ns, bool in_place = true);
  void abandon();

  // The open call's. Unless its arguments have said otherwise, that is the thread's current one.
  DeviceId device() {
    if (!call.has_device) call.device = devices_.current();
    call.has_device = true;
    return call.device;
  }

  // Both make the WorkBlock of a CUfunction, CUkernel or CUgraphExec the current call's subject.
  // The first comes before the driver has checked the handle, and so takes only one that is known.
  void is_to_launch(WorkKind kind, uint64_t handle, const Invocation& invocation) {
    if (Launched* known = launched_.place_of(key_of(kind, handle))) [[likely]] {
      call.subject = known->work;
      last_launch = {handle, invocation.stream(), invocation.per_thread};
      timer.before_launch(call, invocation, known->until_timed, last_return_ns());
    }
  }
  void launches(WorkKind kind, uint64_t handle) {
    call.subject = launched_.find(key_of(kind, handle)).work;
    if (call.subject == 0) [[unlikely]] {
      learn_work(kind, handle);
    }
  }

  // For a Repeat: the probe's countdown for a known kernel, or null. It lasts until `repeats_ended`
  // changes.
  uint32_t* countdown_of(uint64_t function, Ref work) {
    Launched* known = launched_.place_of(key_of(WorkKind::kernel, function));
    return known != nullptr && known->work == work ? &known->until_timed : nullptr;
  }
  bool may_repeat() const { return !run_.has_gpu_records(); }
  ThreadTotals& totals() { return run_; }
  void close(uint64_t end_ns, bool in_place) {
    run_.close(end_ns);
    if (--until_sample_ == 0) [[unlikely]]
      sample_own_cost(end_ns, in_place);
  }

  void count_range(RangeStyle style, const RangeName& name, uint64_t start_ns, uint64_t end_ns);

  // When the open call began, or UINT64_MAX. Safe from any thread, as are the next four.
  uint64_t open_since() const { return run_.open_since(); }
  uint64_t last_call_ns() const { return run_.last_call_ns(); }
  uint64_t last_return_ns() const { return run_.last_return_ns(); }
  CallId open_call() const { return run_.open_call(); }
  uint64_t recording_ns() const { return run_.recording_ns(); }
  uint32_t id() const { return run_.id(); }
  Recorder& process() const { return process_; }

  // In this order, what every call touches lies in few cache lines.
  Repeats repeats;
  DriverLaunch last_launch;  // of a kernel that was known
  Ledger::Removed removed;   // by the open free, in case that fails
  CauseJudge causes;
  WorkTimer timer;
  alignas(64) CallOrigin origin;
  alignas(64) CurrentCall call;
  std::atomic<bool> in_hook{false};  // see CallGate

 private:
  struct Launched {
    Ref work = 0;
    uint32_t until_timed = 1;

    explicit operator bool() const { return work != 0; }
  };

  FlatMap<Launched>::Key key_of(WorkKind kind, uint64_t handle) const {
    return {handle, names_.generation(kind) << 2 | static_cast<uint64_t>(kind)};
  }
  void learn_work(WorkKind kind, uint64_t handle);
  void let_go_of_probe();
  ThreadTotals& totals_in(CallTotals& attach);
  void finish_any(int result, uint64_t end_ns, bool in_place);
  void finish_in_attach(Outcome outcome, uint64_t end_ns, bool in_place);
  LinesWanted lines_wanted() const;
  void sample_own_cost(uint64_t end_ns, bool in_place);

  uint32_t until_sample_ = 1;
  Recorder& process_;
  const CaptureWindow& window_;
  WorkNames& names_;
  Devices& devices_;
  const StreamProbe& probe_;
  FlatMap<Launched> launched_;
  uint64_t samples_ = 0;
  ThreadTotals run_;
  std::unique_ptr<ThreadTotals> attach_;
};

}  // namespace cutrace
