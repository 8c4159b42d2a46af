#include "probe/stream_probe.hpp"

#include <unistd.h>

#include "calls/driver_functions.hpp"
#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint32_t next_while_held = 16;
constexpr uint64_t between_reads_ns = 1'000'000;

}  // namespace

// The driver may be called while this is true. It is announced before the holds are looked at, and
// a hold does the reverse, so that one of the two always sees the other.
class StreamProbe::InDriver {
 public:
  explicit InDriver(StreamProbe& probe) : probe_(probe) {
    probe.is_in_driver_ = true;
    if (probe.holds_ == 0 && probe.is_on_) relaxed_.emplace();
  }
  ~InDriver() {
    relaxed_.reset();
    probe_.is_in_driver_ = false;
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

// Recording an event waits for room in the queue, which a kernel could hold for ever.
void StreamProbe::await_driver() const {
  const NoCancellation no_cancellation;
  for (int tries = 0; tries < 1000 && is_in_driver_; ++tries) usleep(100);
}

void StreamProbe::turn_off() {
  news_from_ns_ = UINT64_MAX;
  if (is_on_.exchange(false)) await_driver();
}

void StreamProbe::hold() {
  ++holds_;
  ++holds_ever_;
  await_driver();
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
  news_from_ns_ = UINT64_MAX;
  is_on_ = false;
}

void StreamProbe::read(ContextEvents& events) {
  events.read([&](const EventPair& pair) {
    pace_.learn(pair.kind, pair.work.ran_ns);
    events_.write(pair.work);
    add(block_->timed, 1);
  });
  heed_errors(events);
}

void StreamProbe::read() {
  if (!take()) return;
  const auto give_back = [](StreamProbe* probe) { probe->give(); };
  const std::unique_ptr<StreamProbe, decltype(give_back)> taken(this, give_back);
  if (const InDriver in_driver{*this}) {
    if (Context* context = current()) read(*context->events);
  }
  const bool has_unread = std::ranges::any_of(contexts_, [](const Context& known) {
    return known.handle != 0 && known.events->has_unread();
  });
  news_from_ns_ = has_unread && is_on() ? now_ns() + between_reads_ns : UINT64_MAX;
}

StreamProbe::Turn StreamProbe::open(ProbePace::Kind kind, uint64_t stream, size_t streams) {
  if (!is_on()) return {false, UINT32_MAX};
  if (crowd_.skips_turn()) return {false, 1};
  if (crowd_.bars_timing(now_ns()) || !take()) return {false, next_while_held};
  const auto give_back = [](StreamProbe* probe) { probe->give(); };
  std::unique_ptr<StreamProbe, decltype(give_back)> taken(this, give_back);
  // An event cannot be taken back, and would hold up a crowd for as long as the work runs.
  if (crowd_.could_gather(streams) && pace_.seems_long(kind, now_ns())) return {false, 1};
  if (!pace_.admits(now_ns())) return {false, pace_.next_try()};
  holds_at_open_ = holds_ever_;
  const InDriver in_driver(*this);
  Context* context = in_driver ? current() : nullptr;
  if (context == nullptr) return {false, next_while_held};
  pairs_context_ = context->events.get();
  const uint32_t next = pace_.next_of(kind);
  read(*pairs_context_);
  pair_ = pairs_context_->open(context->handle, stream);
  heed_errors(*pairs_context_);
  if (!pair_) return {false, pace_.next_try()};
  pair_->kind = kind;
  std::ignore = taken.release();
  return {true, next};
}

// After a hold, the context may be gone, or the first event may have gone into a capture.
void StreamProbe::close(uint64_t ready_ns) {
  if (!pair_) return;
  pair_->times.ready_ns = ready_ns;
  const InDriver in_driver(*this);
  if (in_driver && holds_ever_ == holds_at_open_ && pairs_context_->close(*pair_)) return;
  heed_errors(*pairs_context_);
  pairs_context_->put_back(*std::exchange(pair_, {}));
}

void StreamProbe::finish(const ProbeEvent& work) {
  if (pair_) {
    pair_->work = work;
    pairs_context_->await(*pair_);
    if (is_on()) news_from_ns_ = 0;
  }
  pair_.reset();
  give();
}

void StreamProbe::abandon() {
  const std::optional<EventPair> pair = std::exchange(pair_, {});
  if (pair) pairs_context_->put_back(*pair);
  give();
}

}  // namespace cutrace
