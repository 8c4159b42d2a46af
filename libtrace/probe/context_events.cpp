#include "probe/context_events.hpp"

#include <utility>

#include "calls/driver_functions.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

constexpr size_t max_unread = 128;

// The legacy stream gives an error here while a stream that it would wait for is being captured.
bool is_outside_captures(uint64_t stream) {
  CUstreamCaptureStatus status{};
  return driver::get_capturing(stream, &status) && status == CU_STREAM_CAPTURE_STATUS_NONE;
}

bool is_in_context(uint64_t stream, uint64_t context) {
  uint64_t own = 0;
  return stream <= reinterpret_cast<uint64_t>(CU_STREAM_PER_THREAD) ||
         (driver::get_stream_context(stream, &own) && own == context);
}

}  // namespace

bool ContextEvents::succeeds(int result) {
  if (error_ == 0) error_ = result;
  return error_ == 0;
}

uint64_t ContextEvents::spare_event() {
  uint64_t event = 0;
  if (spare_.empty()) {
    return succeeds(driver::create_event.result(&event, CU_EVENT_DEFAULT)) ? event : 0;
  }
  event = spare_.back();
  spare_.pop_back();
  return event;
}

std::optional<EventPair> ContextEvents::open(uint64_t context, uint64_t stream) {
  if (error_ != 0 || unread_.size() >= max_unread || !is_outside_captures(stream) ||
      !is_in_context(stream, context)) {
    return std::nullopt;
  }
  EventPair pair{spare_event(), error_ == 0 ? spare_event() : 0, stream};
  if (error_ != 0 || !succeeds(driver::record_event.result(pair.first, stream)))
    return std::nullopt;
  pair.times.recorded_ns = now_ns();
  return pair;
}

bool ContextEvents::close(EventPair& pair) {
  const bool is_recorded = is_outside_captures(pair.stream) &&
                           succeeds(driver::record_event.result(pair.second, pair.stream));
  pair.times.closed_ns = now_ns();
  return is_recorded;
}

void ContextEvents::put_back(const EventPair& pair) {
  spare_.insert(spare_.end(), {pair.first, pair.second});
}

// Each is timed from the one before, since a float has too few digits for a whole run.
bool ContextEvents::place(EventPair& pair) {
  float since_ms = 0, between_ms = 0;
  if ((last_read_ != 0 &&
       !succeeds(driver::get_elapsed.result(&since_ms, last_read_, pair.first))) ||
      !succeeds(driver::get_elapsed.result(&between_ms, pair.first, pair.second))) {
    return false;
  }
  const double first = last_read_at_ + 1e6 * since_ms;
  last_read_at_ = first + 1e6 * between_ms;
  spare_.push_back(pair.first);
  if (const uint64_t earlier = std::exchange(last_read_, pair.second)) spare_.push_back(earlier);
  return clock_.place(first, last_read_at_, pair.times, now_ns(), pair.work);
}

void ContextEvents::read(const std::function<void(const EventPair&)>& take) {
  std::vector<StreamKey> running;
  for (EventPair& pair : std::exchange(unread_, {})) {
    if (error_ != 0) return;
    const bool is_behind = std::ranges::count(running, pair.work.stream) > 0;
    const int result = is_behind ? CUDA_ERROR_NOT_READY : driver::query_event.result(pair.second);
    if (result == CUDA_ERROR_NOT_READY) {
      if (!is_behind) running.push_back(pair.work.stream);
      unread_.push_back(pair);
    } else if (succeeds(result) && place(pair)) {
      take(pair);
    }
  }
}

}  // namespace cutrace
