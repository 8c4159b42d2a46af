#include "probe/context_events.hpp"

#include <utility>

#include "calls/driver_functions.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

constexpr size_t max_unread = 128;

// The GPU itself notes when these pass.
constexpr uint64_t pause_for_stamps_ns = 2'000'000;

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

bool ContextEvents::record(CudaEvent& event, bool with_timing, uint64_t stream) {
  std::vector<uint64_t>& spare = spare_[with_timing ? 1 : 0];
  event.has_timing = with_timing;
  if (spare.empty()) {
    const unsigned flags = with_timing ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
    if (!succeeds(driver::create_event.result(&event.handle, flags))) return false;
  } else {
    event.handle = spare.back();
    spare.pop_back();
  }
  return succeeds(driver::record_event.result(event.handle, stream));
}

void ContextEvents::put_back(const CudaEvent& event) {
  if (event.handle != 0) spare_[event.has_timing ? 1 : 0].push_back(event.handle);
}

void ContextEvents::put_back(const EventPair& pair) {
  put_back(pair.first);
  put_back(pair.second);
}

void ContextEvents::drop_unread() {
  for (const EventPair& pair : std::exchange(unread_, {})) put_back(pair);
}

bool ContextEvents::has_passed(const CudaEvent& event, Sighting& sighting) {
  if (sighting.by_ns != 0) return true;
  const uint64_t asked_ns = now_ns();
  const int result = driver::query_event.result(event.handle);
  if (result == CUDA_ERROR_NOT_READY) {
    sighting.not_by_ns = asked_ns;
  } else if (succeeds(result)) {
    sighting.by_ns = last_news_ns_ = now_ns();
  }
  return sighting.by_ns != 0;
}

void ContextEvents::look_at(EventPair& pair) {
  if (has_passed(pair.first, pair.times.first)) {
    has_passed(pair.second, pair.times.second);
  } else {
    pair.times.second.not_by_ns = pair.times.first.not_by_ns;
  }
}

std::optional<EventPair> ContextEvents::open(uint64_t context, uint64_t stream,
                                             bool waits_in_queue) {
  EventPair pair{.first = {}, .second = {}, .stream = stream};
  if (error_ != 0 || unread_.size() >= max_unread || !is_outside_captures(stream) ||
      !is_in_context(stream, context) || !record(pair.first, waits_in_queue, stream)) {
    return std::nullopt;
  }
  pair.times.recorded_ns = now_ns();
  return pair;
}

bool ContextEvents::close(EventPair& pair, bool seems_quick) {
  if (!is_outside_captures(pair.stream) || !record(pair.second, false, pair.stream)) return false;
  pair.times.closed_ns = now_ns();
  do {
    look_at(pair);
  } while (error_ == 0 && !pair.times.is_over() &&
           now_ns() < pair.times.own_looks_until_ns(seems_quick));
  return error_ == 0;
}

void ContextEvents::follow(uint64_t stream, uint64_t start_ns) {
  const auto pair = std::ranges::find_if(unread_, [&](const EventPair& one) {
    return one.stream == stream && one.work.start_ns == start_ns && one.first.has_timing;
  });
  if (error_ != 0 || pair == unread_.end() || !is_outside_captures(stream)) return;
  look_at(*pair);
  if (error_ != 0 || pair->times.is_over()) return;
  put_back(pair->second);
  record(pair->second, true, stream);
  pair->times.closed_ns = now_ns();
}

// Each stamp is counted from the one before, since a float has too few digits for a whole run.
void ContextEvents::retire(const CudaEvent& event, Sighting& sighting) {
  if (!event.has_timing) return put_back(event);
  float since_ms = 0;
  if (last_read_.handle != 0 && error_ == 0) {
    succeeds(driver::get_elapsed.result(&since_ms, last_read_.handle, event.handle));
  }
  sighting.stamp_ns = last_stamp_ns_ += 1e6 * since_ms;
  put_back(std::exchange(last_read_, event));
}

uint64_t ContextEvents::read(const std::function<void(const EventPair&, bool)>& take) {
  std::vector<const EventPair*> running;  // the first of each stream
  uint64_t awaited_from_ns = 0;
  for (auto pair = unread_.begin(); pair != unread_.end() && error_ == 0;) {
    PairTimes& times = pair->times;
    // Each thread's default stream has the same handle, but a key of its own.
    const auto ahead = std::ranges::find_if(running, [&](const EventPair* one) {
      return one->stream == pair->stream && one->work.stream == pair->work.stream;
    });
    if (ahead != running.end() && times.first.by_ns == 0) {
      times.first.not_by_ns = times.second.not_by_ns = (*ahead)->times.second.not_by_ns;
    } else if (look_at(*pair); !times.is_over()) {
      running.push_back(&*pair);
      awaited_from_ns = std::max({awaited_from_ns, times.recorded_ns, last_news_ns_});
    }
    if (!times.is_over()) {
      ++pair;
      continue;
    }
    EventPair over = *pair;
    pair = unread_.erase(pair);
    retire(over.first, over.times.first);
    retire(over.second, over.times.second);
    if (error_ == 0) take(over, clock_.place(over.times, over.work));
  }
  if (unread_.empty()) return UINT64_MAX;
  const bool all_have_stamps =
      std::ranges::all_of(unread_, [](const EventPair& pair) { return pair.second.has_timing; });
  return std::max(pause_after(minus(now_ns(), awaited_from_ns)),
                  all_have_stamps ? pause_for_stamps_ns : 0);
}

}  // namespace cutrace
