#include "record/cause_judge.hpp"

#include <algorithm>
#include <utility>

#include "calls/driver_queries.hpp"
#include "record/recorder.hpp"

namespace cutrace {
namespace {

constexpr uint64_t max_scalar_bytes = 64;
constexpr uint64_t min_blocked_copy_ns = 50'000;

// Generous bounds on what a call costs by itself: several times what an H100 shows.
uint64_t own_cost_of_free(const CurrentCall& call) {
  return 1'000'000 + call.bytes / (call.memory == MemoryKind::pinned ? 2 : 32);
}

uint64_t own_cost_of_copy(const CurrentCall& call) { return 200'000 + call.bytes; }

}  // namespace

Cause CauseJudge::other(CurrentCall& call, uint64_t duration_ns) {
  const bool is_sync = call.type->category == Category::sync;
  // No sighting could read which stream it was.
  if (call.drains == Drains::stream && call.stream_handle == 0) {
    call.drains = is_sync ? Drains::any : Drains::nothing;
  }
  const Cause cause = !is_sync                                ? cause_of(call, duration_ns)
                      : std::exchange(after_readback_, false) ? Cause::readback
                                                              : Cause::none;
  if (call.drains != Drains::nothing) note_drained(call);
  return cause;
}

Cause CauseJudge::cause_of(CurrentCall& call, uint64_t duration_ns) {
  if (call.captured) return Cause::none;
  if (call.copy.seen) return copy(call, duration_ns);
  if (call.from_pool) return pool_allocation(duration_ns);
  if (call.type->category == Category::free && call.drains != Drains::nothing) {
    return held_by_launches(call, duration_ns, own_cost_of_free(call));
  }
  return Cause::none;
}

// A copy waits for every stream that its own does, which may be all.
void CauseJudge::note_drained(const CurrentCall& call) {
  const Devices& devices = process_.devices;
  if (call.scope != WaitScope::never) {
    launches_since_sync_[call.device] = 0;
    if (devices.are_several() && call.drains == Drains::any) launches_since_sync_ = {};
  }
  if (call.drains == Drains::stream && !call.copy.seen) {
    marks.mark_stream(call.stream_handle, call.start_ns);
  } else if (call.drains == Drains::any || !devices.are_several()) {
    marks.mark_device(no_device, call.start_ns);
  } else {
    marks.mark_device(call.device, call.start_ns);
  }
  if (!devices.are_several() || call.device == no_device) return;
  for (uint64_t others = devices.links().others_of(call.device); others != 0;
       others &= others - 1) {
    marks.mark_device(static_cast<DeviceId>(std::countr_zero(others)), call.start_ns);
  }
}

// For a call that returns only once earlier work is done.
Cause CauseJudge::held_by_launches(const CurrentCall& call, uint64_t duration_ns,
                                   uint64_t own_cost_ns) {
  if (duration_ns <= own_cost_ns || process_.totals.has_gpu_records()) return Cause::none;
  return list_unsynced(call);
}

[[gnu::cold, gnu::noinline]] Cause CauseJudge::list_unsynced(const CurrentCall& call) {
  unsynced = {};
  const std::vector<Launch> launches = process_.threads.unsynced_launches();
  const auto list = [&](const auto& can_hold_it) {
    size_t count = 0;
    for (const Launch& launch : launches) {
      if (launch.time_ns < call.start_ns && count < unsynced.size() && can_hold_it(launch.device) &&
          std::count(unsynced.begin(), unsynced.end(), launch.work) == 0) {
        unsynced[count++] = launch.work;
      }
    }
    return count > 0;
  };
  const DeviceLinks& links = process_.devices.links();
  const bool is_held = list([&](DeviceId device) { return may_be_same(call.device, device); }) ||
                       list([&](DeviceId device) {
                         return call.drains == Drains::any || links.can_wait(call.device, device);
                       });
  return is_held ? Cause::behind_launches : Cause::none;
}

[[gnu::noinline]] Cause CauseJudge::copy(CurrentCall& call, uint64_t duration_ns) {
  CopyArguments& copy = call.copy;
  if (call.bytes <= max_scalar_bytes && call.bytes > 0 && copy.to != 0) {
    const Place to = copy.is_async || copy.unified ? copy.place_of_to() : Place::pageable;
    if (to != Place::device && copy.place_of_from() == Place::device) {
      after_readback_ = copy.is_async && to == Place::pinned;
      if (after_readback_) return Cause::queued_readback;
      call.drains = Drains::stream;  // even an asynchronous one returns only with its bytes
      return Cause::readback;
    }
  }
  if (!copy.is_async) {
    const bool waited = call.drains != Drains::nothing;
    return waited ? held_by_launches(call, duration_ns, own_cost_of_copy(call)) : Cause::none;
  }
  if (duration_ns < min_blocked_copy_ns || call.bytes <= max_scalar_bytes ||
      (copy.place_of_to() == Place::pageable) == (copy.place_of_from() == Place::pageable)) {
    return Cause::none;
  }
  return Cause::pageable;
}

void CauseJudge::look_at_pool(uint64_t pool) {
  pool_ = pool;
  bytes_before_ = UINT64_MAX;
  if (looks_left_ == 0 || pool != grown_pool_ || process_.open_stream_captures.any()) return;
  --looks_left_;
  bytes_before_ = pool_reserved_bytes(pool).value_or(UINT64_MAX);
}

[[gnu::noinline]] Cause CauseJudge::pool_allocation(uint64_t duration_ns) {
  constexpr uint32_t looks = 64;
  if (duration_ns < slow_call_ns || process_.open_stream_captures.any()) return Cause::none;
  const uint64_t earlier_bytes =
      std::exchange(grown_bytes_, pool_reserved_bytes(pool_).value_or(0));
  grown_pool_ = pool_;
  looks_left_ = looks;
  if (bytes_before_ >= grown_bytes_) return Cause::none;
  // After one fall, it can take several allocations to grow back.
  if (bytes_before_ < earlier_bytes) lost_from_bytes_ = earlier_bytes;
  if (bytes_before_ >= lost_from_bytes_) return Cause::none;
  pool_lost_bytes = std::min(grown_bytes_, lost_from_bytes_) - bytes_before_;
  return Cause::pool_refill;
}

}  // namespace cutrace
