#include "record/repeats.hpp"

#include "calls/driver_queries.hpp"
#include "record/call_flow.hpp"
#include "record/recorder.hpp"
#include "record/usdt.hpp"
#include "support/clock.hpp"
#include "support/dynamic_linker.hpp"
#include "support/minus.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// The usual path also gives the warnings that are owed.
constexpr uint16_t most_repeats = 512;

// Walking a stack anew is dear, so a place goes only to a call that has missed it this often.
constexpr uint16_t misses_to_learn = 8;
constexpr uint32_t calls_before_places = 32;

// Any call may be slow now and then, but only a sync's cause does not depend on that.
constexpr uint64_t slow_memory_call_ns = 1'000'000;

uint64_t circumstances() {
  return repeats_ended.load(std::memory_order_acquire) +
         module_unloads.load(std::memory_order_acquire);
}

Repeat& place_of_repeat(ThreadRecorder& thread, const Repeat::Key& key) {
  const uint64_t mixed = key.function + (key.stream << 7) + (key.frame << 19) +
                         reinterpret_cast<uintptr_t>(key.target);
  Repeat* place = &(*thread.repeats.places)[mixed * 0x9e3779b97f4a7c15 >> (64 - Repeats::bits)];
  asm("" : "+r"(place));  // or else the compiler works it out anew at each use
  return *place;
}

// The site of the call that has just taken the usual path, if others like it need not.
SiteBlock* site_to_repeat(ThreadRecorder& thread, const CallType& type) {
  Recorder& process = thread.process();
  const CurrentCall& call = thread.call;
  if (call.type != &type || call.site == 0 || call.captured || process.may_be_capturing() ||
      process.coverage.collecting() || process.devices.are_several() ||
      process.window.is_limited() || (type.category == Category::free && call.address == 0)) {
    return nullptr;
  }
  // Only a launch ever goes without Python's frames.
  if (type.category == Category::launch ? call.has_python_frames
                                        : thread.origin.walker().may_have_python())
    return nullptr;
  auto& site = process.writer.at<SiteBlock>(call.site);
  return site.cause == Cause::none && site.stack != 0 && site.range == thread.origin.range()
             ? &site
             : nullptr;
}

void remember(ThreadRecorder& thread, const Repeat::Key& key, SiteBlock& site, Repeat& repeat) {
  const CurrentCall& call = thread.call;
  repeat.stack = thread.origin.walker().native_above(key.frame, call.in_runtime, repeat.reads);
  repeat.stats = thread.totals().own_stats(*call.type);
  if (repeat.stack != site.stack || repeat.stats == nullptr) return;
  if (call.type->category == Category::launch) {
    repeat.launch = thread.last_launch;
    repeat.until_timed = thread.countdown_of(repeat.launch.function, call.subject);
    if (repeat.until_timed == nullptr) return;
  }
  repeat.key = key;
  repeat.is_runtimes = call.type->api == Api::runtime;
  repeat.site = &site;
  repeat.stream_handle = call.stream_handle;
  repeat.site_ref = call.site;
  repeat.subject = call.subject;
  repeat.range_name = site.range;
  repeat.outcome = CallEvent::outcome_of(0, call.stream_handle);
  repeat.device = call.device;
}

// After a call that took the usual path, and began in those circumstances. `key` is a reference
// into the caller's frame, which keeps that frame in place.
[[gnu::cold, gnu::noinline]] void learn_repeat(const Repeat::Key& key, uint64_t before) noexcept {
  ThreadRecorder* thread = repeat_state.ready;
  if (thread == nullptr || inside_tracer) return;
  shielded([&] {
    SiteBlock* site = site_to_repeat(*thread, key.target->spelling->row->type);
    auto& [places, calls_without] = thread->repeats;
    if (site == nullptr || (places == nullptr && ++calls_without < calls_before_places)) return;
    if (places == nullptr) places = std::make_unique<std::remove_reference_t<decltype(*places)>>();
    Repeat& repeat = place_of_repeat(*thread, key);
    if (repeat.key != key || repeat.site != site || repeat.circumstances != before ||
        repeat.stream_handle != thread->call.stream_handle || !StackWalker::hold(repeat.reads)) {
      if (++repeat.misses < misses_to_learn) return;
      repeat = {};
      remember(*thread, key, *site, repeat);
    }
    repeat.circumstances = before;
    repeat.range = enclosing_range();
    repeat.misses = 0;
    repeat.left = most_repeats;
  });
}

[[gnu::noinline]] int record_and_learn(const Repeat::Key& key, const Words& words) {
  const uint64_t before = circumstances();
  const int result = record_call(*key.target, words);
  if (result == 0) learn_repeat(key, before);
  return result;
}

// Whether this is the driver's launch that an open Repeat of a shared runtime's has always made.
bool is_runtimes_launch(const Target& target, uint64_t function, uint64_t stream) {
  const Repeat* open = repeat_state.open;
  if (open == nullptr || !open->is_runtimes || inside_tracer || repeat_state.has_launched ||
      open->launch != DriverLaunch{function, stream, target.spelling->per_thread}) {
    return false;
  }
  return repeat_state.has_launched = true;
}

// As a TracerScope, for a thread that is known to be outside one, and to take bus errors.
class ShortScope {
 public:
  ShortScope() { inside_tracer = true; }
  ~ShortScope() {
    inside_tracer = false;
    errno_ = saved_errno_;
  }
  ShortScope(const ShortScope&) = delete;
  ShortScope& operator=(const ShortScope&) = delete;

 private:
  int& errno_ = own_errno();
  const int saved_errno_ = errno_;
};

// The steps for one row, in which all that the row says is a constant.
template <Row Which>
class Repeating {
 public:
  static constexpr const CallRow& row = row_of(Which);
  static constexpr const CallType& type = row.type;
  static constexpr Category category = type.category;

  Repeating(ThreadRecorder& thread, Repeat& repeat, const Arguments& arguments)
      : thread_(thread), process_(thread.process()), repeat_(repeat), arguments_(arguments) {}

  bool begin(const Repeat::Key& key) {
    if (repeat_.key != key || repeat_.left == 0 || inside_tracer || !takes_bus_errors ||
        has_usdt_listener())
      return false;
    if (category == Category::free && arguments_.get(Param::address) == 0) return false;
    const ShortScope scope;
    const Control& control = process_.writer.header().control;
    if (!process_.writer.is_own_file() || load(control.request) != load(control.answered))
      return false;
    process_.threads.gate.pass(thread_.in_hook);
    start_ns_ = now_ns();
    if (repeat_.circumstances != circumstances() ||
        (category == Category::launch &&
         (*repeat_.until_timed == 1 || thread_.timer.wants_to_look() ||
          !thread_.origin.skips_python(start_ns_)))) {
      return false;
    }
    --repeat_.left;
    if constexpr (category == Category::launch) --*repeat_.until_timed;
    thread_.totals().open(type.id, start_ns_);
    if constexpr (category == Category::free) {
      thread_.call.address = arguments_.get(Param::address);
      thread_.removed = process_.ledger.remove(thread_.call.address, start_ns_);
    }
    repeat_state = {nullptr, &repeat_};
    return true;
  }

  // False, with nothing done, if the call was not like the earlier one after all.
  bool finish() noexcept {
    if (!takes_bus_errors) return false;
    const ShortScope scope;
    const uint64_t end_ns = now_ns(), duration_ns = minus(end_ns, start_ns_);
    if (repeat_state.open == nullptr || (type.api == Api::runtime && !repeat_state.has_launched) ||
        !is_like_earlier(duration_ns))
      return false;
    try {
      thread_.totals().record_repeat(type, repeat_, start_ns_, duration_ns, apply_effect());
      thread_.close(end_ns, true);
      if (type.drains != Drains::nothing) thread_.timer.after_wait(type.drains, end_ns);
    } catch (const std::exception&) {
      add_shared(process_.account.losses().calls, 1);
      thread_.abandon();
    }
    repeat_.misses = 0;
    repeat_state = {&thread_, nullptr};
    thread_.in_hook.store(false, std::memory_order_release);
    return true;
  }

  uint64_t circumstances_then() const { return repeat_.circumstances; }

 private:
  bool is_like_earlier(uint64_t duration_ns) const {
    const bool has_same_cause = category == Category::launch ? duration_ns < slow_call_ns
                                : category == Category::sync ? !thread_.causes.awaits_readback()
                                                             : duration_ns < slow_memory_call_ns;
    return has_same_cause && process_.writer.is_own_file() &&
           duration_ns <= repeat_.stats->slow_floor_ns &&
           (category != Category::free ||
            thread_.removed.allocation.in_run.site == repeat_.subject) &&
           enclosing_range() == repeat_.range && StackWalker::hold(repeat_.reads);
  }

  // Returns the bytes that the call concerns.
  uint64_t apply_effect() {
    if constexpr (category == Category::launch) {
      thread_.causes.note_launch(
          {start_ns_, repeat_.stream_handle, repeat_.subject, repeat_.device});
    } else if constexpr (category == Category::allocate) {
      const uint64_t bytes = arguments_.get(Param::bytes);
      process_.ledger.add(arguments_.result(Param::out),
                          {MemoryKind::device, bytes, current_context(), repeat_.device},
                          {repeat_.stack, repeat_.range_name, type.id, false, start_ns_});
      return bytes;
    } else {
      thread_.causes.note_wait_for_only_gpu(repeat_.device, repeat_.stream_handle, start_ns_);
    }
    return category == Category::free ? thread_.removed.allocation.bytes : 0;
  }

  ThreadRecorder& thread_;
  Recorder& process_;
  Repeat& repeat_;
  const Arguments& arguments_;
  uint64_t start_ns_ = 0;
};

// Its own frame is the one that stacks are remembered from. It has no destructor to run, should its
// thread be cancelled inside the call.
template <Row Which>
[[gnu::hot, gnu::flatten, gnu::noinline]] int repeat_call(const Target& target,
                                                          const Words& words) {
  constexpr const CallRow& row = row_of(Which);
  const Invocation invocation{&row, {words.data(), row.in_words}};
  const uint64_t function = invocation.arguments.get(Param::function);
  ThreadRecorder* thread = repeat_state.ready;
  if (thread == nullptr) {
    const bool is_expected = row.effect == Effect::launch_kernel &&
                             is_runtimes_launch(target, function, invocation.stream());
    return is_expected ? call_with(target.function, words) : record_call(target, words);
  }
  const Repeat::Key key{&target, function, invocation.stream(),
                        reinterpret_cast<uintptr_t>(__builtin_frame_address(0))};
  if (thread->repeats.places == nullptr) [[unlikely]]
    return record_and_learn(Repeat::Key(key), words);
  Repeating<Which> repeating(*thread, place_of_repeat(*thread, key), invocation.arguments);
  if (!repeating.begin(key)) [[unlikely]]
    return record_and_learn(Repeat::Key(key), words);
  const int result = call_with(target.function, words);
  if (result != 0 || !repeating.finish()) [[unlikely]] {
    finish_as_usual(*thread, target, words, result);
    if (result == 0) learn_repeat(Repeat::Key(key), repeating.circumstances_then());
  }
  return result;
}

template <Row... Rows>
CallRoute route_among(const CallRow& row) {
  CallRoute route = nullptr;
  ((route = &row == &row_of(Rows) ? repeat_call<Rows> : route), ...);
  return route;
}

}  // namespace

CallRoute repeat_route(const CallRow& row) {
  return route_among<Row::of_cudaLaunchKernel, Row::of_cuLaunchKernel, Row::of_cuLaunchKernelEx,
                     Row::of_cuStreamSynchronize, Row::of_cuCtxSynchronize, Row::of_cuMemAlloc,
                     Row::of_cuMemFree>(row);
}

}  // namespace cutrace
