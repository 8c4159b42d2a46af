#include "probe/stream_probe.hpp"

#include <unistd.h>

#include "calls/driver_functions.hpp"
#include "support/clock.hpp"
#include "support/no_fork.hpp"
#include "support/shielded.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint32_t next_while_held = 16, next_while_taken = 2;

// The watcher is woken when there is work, but not when the probe is turned off.
constexpr uint64_t longest_pause_ns = 1'000'000'000;

// Recording an event waits for room in the queue, which a kernel could hold for ever. The watcher
// waits for no kernel, but a context's end must not find it in the driver, even on a loaded host.
constexpr uint32_t patience_for_program_ms = 100, patience_for_watcher_ms = 5000;

}  // namespace

// The driver may be called while this is true. It is announced before the holds are looked at, and
// a hold does the reverse, so that one of the two always sees the other.
class StreamProbe::InDriver {
 public:
  explicit InDriver(StreamProbe& probe, uint32_t patience_ms = patience_for_program_ms)
      : probe_(probe) {
    probe.patience_ms_ = patience_ms;
    if (probe.holds_ == 0 && probe.is_on_) relaxed_.emplace();
  }
  ~InDriver() {
    relaxed_.reset();
    probe_.patience_ms_ = 0;
  }
  InDriver(const InDriver&) = delete;
  InDriver& operator=(const InDriver&) = delete;

  explicit operator bool() const { return relaxed_ && *relaxed_; }

 private:
  const NoCancellation no_cancellation_;
  StreamProbe& probe_;
  std::optional<driver::RelaxedCapture> relaxed_;
};

void StreamProbe::turn_on(ProbeBlock& block) {
  block_ = &block;
  is_on_ = true;
}

void StreamProbe::await_driver() const {
  const NoCancellation no_cancellation;
  for (uint32_t tries = 0; tries < 10 * patience_ms_; ++tries) usleep(100);
}

void StreamProbe::turn_off() {
  is_on_ = false;
  await_driver();
}

void StreamProbe::hold(bool may_end_context) {
  ++holds_;
  ++holds_ever_;
  await_driver();
  if (may_end_context) may_have_lost_context_ = true;
}

void StreamProbe::forget_context(uint64_t context) {
  for (Context& known : contexts_) {
    if (context == 0 || known.handle == context) known.handle = 0;
  }
}

// A new context can have the handle of one whose end no hook saw, but not its id.
StreamProbe::Context* StreamProbe::current() {
  uint64_t handle = 0, id = 0;
  if (!driver::get_context(&handle) || handle == 0) return nullptr;
  driver::get_context_id(handle, &id);  // from CUDA 12
  const auto with_handle = [&](uint64_t wanted) {
    return std::ranges::find_if(contexts_, [&](Context& known) { return known.handle == wanted; });
  };
  auto* found = with_handle(handle);
  if (found != contexts_.end() && found->id == id) return found;
  if (found == contexts_.end()) found = with_handle(0);
  if (found == contexts_.end()) return nullptr;
  found->events = std::make_unique<ContextEvents>();
  found->id = id;
  found->handle = handle;
  return found;
}

void StreamProbe::heed_errors(const ContextEvents& events) {
  if (events.error() == 0) return;
  error_ = events.error();
  is_on_ = false;
}

// Returns the pause that is due before the next time.
uint64_t StreamProbe::read_all() {
  constexpr uint64_t pause_while_held_ns = 1'000'000;
  const NoFork no_fork;  // a child's exit handlers would wait for a lock of the driver's
  const InDriver in_driver(*this, patience_for_watcher_ms);
  if (!in_driver) return pause_while_held_ns;
  writer_.check_file();
  const auto take = [&](const EventPair& pair, bool is_placed) {
    if (!is_placed) return pace_.miss(pair.kind);
    pace_.learn(pair.kind, pair.work.ran_ns, pair.times.was_too_quick(pair.work.end_ns));
    events_.write(pair.work);
    add(block_->timed, 1);
  };
  // Not every context's end says which one it is.
  const bool are_in_doubt = may_have_lost_context_.exchange(false);
  uint64_t pause_ns = longest_pause_ns;
  for (const Context& known : contexts_) {
    if (known.handle == 0 || !known.events->has_unread()) continue;
    if (are_in_doubt || !driver::set_context(known.handle)) {
      known.events->drop_unread();
      continue;
    }
    pause_ns = std::min(pause_ns, known.events->read(take));
    driver::set_context(0);
    heed_errors(*known.events);
  }
  return pause_ns;
}

void StreamProbe::watch() {
  std::unique_lock lock(taken_);
  while (is_on()) {
    uint64_t pause_ns = longest_pause_ns;
    shielded([&] { pause_ns = read_all(); });
    if (is_on()) news_.wait_for(lock, std::chrono::nanoseconds(pause_ns));
  }
}

StreamProbe::Turn StreamProbe::open(ProbePace::Kind kind, uint64_t stream, bool waits_in_queue) {
  if (!is_on()) return {false, UINT32_MAX};
  std::unique_lock lock(taken_, std::try_to_lock);
  if (!lock) return {false, next_while_taken};
  if (!pace_.admits(now_ns())) return {false, pace_.next_try()};
  holds_at_open_ = holds_ever_;
  const InDriver in_driver(*this);
  Context* context = in_driver ? current() : nullptr;
  if (context == nullptr) return {false, next_while_held};
  pairs_context_ = context->events.get();
  const uint32_t next = pace_.next_of(kind);
  pair_ = pairs_context_->open(context->handle, stream, waits_in_queue);
  heed_errors(*pairs_context_);
  if (!pair_) return {false, pace_.next_try()};
  pair_->kind = kind;
  lock.release();
  return {true, next};
}

// After a hold, the context may be gone, or the first event may have gone into a capture.
void StreamProbe::close(uint64_t ready_ns) {
  if (!pair_) return;
  pair_->times.ready_ns = ready_ns;
  const InDriver in_driver(*this);
  if (in_driver && holds_ever_ == holds_at_open_ &&
      pairs_context_->close(*pair_, pace_.seems_quick(pair_->kind))) {
    return;
  }
  heed_errors(*pairs_context_);
  pairs_context_->put_back(*std::exchange(pair_, {}));
}

void StreamProbe::finish(const ProbeEvent& work) {
  if (pair_) {
    pair_->work = work;
    pairs_context_->await(*pair_);
  }
  pair_.reset();
  taken_.unlock();
  news_.notify_one();
}

void StreamProbe::follow(uint64_t stream, uint64_t start_ns) {
  const std::unique_lock lock(taken_, std::try_to_lock);
  if (!lock) return;
  const InDriver in_driver(*this);
  if (const Context* context = in_driver ? current() : nullptr) {
    context->events->follow(stream, start_ns);
    heed_errors(*context->events);
  }
}

void StreamProbe::abandon() {
  const std::optional<EventPair> pair = std::exchange(pair_, {});
  if (pair) pairs_context_->put_back(*pair);
  taken_.unlock();
}

}  // namespace cutrace
