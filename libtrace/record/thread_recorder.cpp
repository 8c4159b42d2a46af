#include "record/thread_recorder.hpp"

#include "calls/driver_queries.hpp"
#include "record/recorder.hpp"
#include "record/usdt.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

// The first calls are each timed for what recording costs, and then one in this many. A prime, so
// that the samples do not fall in step with the calls that begin a page.
constexpr uint32_t sample_every = 251;

constexpr size_t max_cached_works = 8192;

}  // namespace

ThreadRecorder::ThreadRecorder(Recorder& process)
    : causes(process),
      timer(process),
      origin(process.writer, process.stacks),
      process_(process),
      window_(process.window),
      names_(process.works),
      devices_(process.devices),
      probe_(process.probe),
      run_(process.totals, process.ring) {}

void ThreadRecorder::pass_to(uint32_t tid) {
  run_.pass_to(tid);
  repeats = {};
  origin.pass_to_thread(tid == process_.pid);
}

[[gnu::cold, gnu::noinline]] void ThreadRecorder::let_go_of_probe() {
  timer.abandon(call);
  if (std::exchange(call.holds_probe, false)) process_.probe.release();
}

void ThreadRecorder::abandon() {
  let_go_of_probe();
  run_.abandon();
}

inline LinesWanted ThreadRecorder::lines_wanted() const {
  return run_.has_gpu_records() ? LinesWanted::of_all_work
         : probe_.is_on()       ? LinesWanted::of_enough_work
                                : LinesWanted::of_slow_calls;
}

ThreadTotals& ThreadRecorder::totals_in(CallTotals& attach) {
  if (attach_ == nullptr) attach_ = std::make_unique<ThreadTotals>(attach, process_.ring);
  if (attach_->account() != attach.account.id() || attach_->id() != id()) attach_->pass_to(id());
  return *attach_;
}

bool ThreadRecorder::share_with(CallTotals& attach) {
  ThreadTotals& totals = totals_in(attach);
  const bool is_first = !totals.is_prepared(*call.type);
  totals.prepare(*call.type);
  totals.open(call.type->id, call.start_ns);
  call.attach = totals.account();
  return is_first;
}

// The whole run goes on counting what its hooks see, and judging it as it does without CUPTI.
[[gnu::noinline, gnu::flatten]] void ThreadRecorder::finish_in_attach(Outcome outcome,
                                                                      uint64_t end_ns,
                                                                      bool in_place) {
  origin.locate(call, outcome, in_place, LinesWanted::of_all_work);
  if (call.in_window && call.is_hooked) run_.record(call, outcome, causes);
  const CallTotals* attach = process_.coverage.attach();
  if (attach == nullptr || attach->account.id() != call.attach) return;
  const Category category = call.type->category;
  if (category == Category::allocate || category == Category::free) {
    call.subject = call.subject_in_attach;
    if (call.subject == 0) call.bytes = 0;
  }
  if (outcome.cause == Cause::behind_launches) outcome.cause = Cause::none;
  attach_->record(call, outcome, causes);
  attach_->close(end_ns);
}

[[gnu::cold, gnu::noinline]] void ThreadRecorder::sample_own_cost(uint64_t end_ns, bool in_place) {
  const uint64_t weight = samples_++ < sample_every ? 1 : sample_every;
  until_sample_ = samples_ < sample_every ? 1 : sample_every;
  const uint64_t time_ns = in_place ? (now_ns() - end_ns) * weight : 0;
  run_.add_recording_time(time_ns + timer.take_cost_ns());
  if (attach_ == nullptr) return;
  process_.coverage.attach() != nullptr ? attach_->add_recording_time(time_ns)
                                        : attach_->leave_chunk();
}

[[gnu::hot, gnu::flatten, gnu::noinline]] void ThreadRecorder::finish_any(int result,
                                                                          uint64_t end_ns,
                                                                          bool in_place) {
  const bool is_timed = call.is_timed;
  if (is_timed) timer.after_submission(call, result, end_ns);
  const Category category = call.type->category;
  const uint64_t duration_ns = end_ns - std::min(end_ns, call.start_ns);
  Outcome outcome{result, duration_ns,
                  category == Category::launch && result == 0 && !call.captured};
  device();
  if (result != 0) {
    process_.failures.call_failed(*this, result, in_place);
    call.drains = Drains::nothing;
  }
  if (result != 0 && category == Category::launch) call.subject = 0;
  if (result == 0 && category == Category::copy && probe_.is_on()) {
    call.subject = timer.work_of_copy(call);
  }
  outcome.cause = outcome.submits ? causes.launch(call, duration_ns)
                  : result != 0   ? Cause::none
                                  : causes.other(call, duration_ns);
  if (call.startup_ns > 0) outcome.cause = Cause::startup;
  if (call.attach != 0) [[unlikely]] {
    finish_in_attach(outcome, end_ns, in_place);
  } else if (call.in_window) [[likely]] {
    origin.locate(call, outcome, in_place, lines_wanted());
    call.site = run_.record(call, outcome, causes);
    if (call.is_timed && result == 0) timer.after_recording(call, id());
  }
  if (call.is_timed || call.holds_probe) [[unlikely]] {
    let_go_of_probe();
  }
  if (has_usdt_listener()) announce_call(call, result, end_ns);
  close(end_ns, in_place && !is_timed);  // such a call's cost is no sample of the others'
  if (call.drains != Drains::nothing && category != Category::other)
    timer.after_wait(call.drains, end_ns);
}

// The driver leaves little of this in the processor's caches, so what counts is that the usual path
// is short and straight. So a plain launch has a copy of its own, in which most branches fold away.
// All that is not marked otherwise is inlined, and `hot` keeps the path within a few pages.
[[gnu::hot, gnu::flatten]] void ThreadRecorder::finish(int result, uint64_t end_ns, bool in_place) {
  const bool is_plain_launch = call.type->category == Category::launch && result == 0 && in_place &&
                               !call.captured && call.startup_ns == 0 && call.attach == 0 &&
                               call.in_window && !call.is_timed && !has_usdt_listener();
  if (!is_plain_launch) [[unlikely]] {
    return finish_any(result, end_ns, in_place);
  }
  Outcome outcome{.duration_ns = end_ns - std::min(end_ns, call.start_ns), .submits = true};
  device();
  outcome.cause = causes.launch(call, outcome.duration_ns);
  origin.locate(call, outcome, true, lines_wanted());
  call.site = run_.record(call, outcome, causes);
  close(end_ns, true);
}

void ThreadRecorder::count_range(RangeStyle style, const RangeName& name, uint64_t start_ns,
                                 uint64_t end_ns) {
  if (window_.contains(end_ns)) run_.count_range(style, origin.name_of(name), start_ns, end_ns);
  CallTotals* attach = process_.coverage.attach();
  if (attach != nullptr && start_ns >= load(attach->account.header().start_ns)) {
    totals_in(*attach).count_range(style, origin.name_of(name), start_ns, end_ns);
  }
}

[[gnu::cold, gnu::noinline]] void ThreadRecorder::learn_work(WorkKind kind, uint64_t handle) {
  const auto key = key_of(kind, handle);
  call.subject =
      kind == WorkKind::graph ? names_.graph(handle) : names_.named(kind, kernel_symbol(handle));
  call.first_launch = names_.launched_first(call.subject);
  ++repeats_ended;  // since the countdowns may move
  if (launched_.size() >= max_cached_works) launched_.clear();
  if (call.subject != 0) launched_.insert(key, {call.subject});
}

}  // namespace cutrace
