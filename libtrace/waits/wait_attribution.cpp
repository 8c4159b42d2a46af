#include "waits/wait_attribution.hpp"

#include <algorithm>

namespace cutrace {
namespace {

// How far the GPU's clock may be from the host's, before drift over the length of the call.
constexpr uint64_t clock_skew_ns = 10'000;

// How soon after a piece of work ends something that waited for it moves on.
constexpr uint64_t wake_up_ns = 50'000;

// How many later records are searched for earlier work that outlasted the call.
constexpr size_t look_ahead = 256;
// And how many in all, with those of other devices.
constexpr ptrdiff_t look_ahead_on_all = 16 * look_ahead;

// Correlation ids rise with each call, and wrap.
bool precedes(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

uint64_t gap(uint64_t from, uint64_t to) { return to > from ? to - from : 0; }

uint64_t tolerance_for(const CallEvent& call) { return clock_skew_ns + call.duration_ns / 500; }

class Attribution {
 public:
  Attribution(const CallEvent& call, std::span<const FinishedWork> finished,
              const DeviceLinks& links)
      : call_(call),
        linked_(call.drains == Drains::any && !is_sync(call.scope) ? UINT64_MAX
                                                                   : links.others_of(call.device)),
        scope_(call.scope),
        horizon_ns_(call.start_ns + call.duration_ns),
        tolerance_ns_(tolerance_for(call)) {
    const auto ending_after = [&](uint64_t time_ns) {
      return std::partition_point(finished.begin(), finished.end(),
                                  [&](const FinishedWork& work) { return work.end_ns <= time_ns; });
    };
    const auto some_way_past = [&](auto from) {
      auto until = from;
      for (size_t own = 0;
           until != finished.end() && own < look_ahead && until - from < look_ahead_on_all;
           ++until) {
        if (is_here(*until)) ++own;
      }
      return until;
    };
    const auto first = ending_after(call.start_ns);
    if (scope_ == WaitScope::sync_stream) stream_ = call.subject;
    if (scope_ == WaitScope::maybe)
      find_own_copy({first, some_way_past(ending_after(horizon_ns_))});
    const auto last = std::max(first, ending_after(horizon_ns_ + tolerance_ns_));
    during_ = {first, last};
    if (!is_sync(scope_)) later_ = {last, some_way_past(last)};
  }

  Wait result() {
    if (never_ran_in_call_) return {};
    const FinishedWork* last = last_awaited();
    if (last == nullptr) return {};
    if (!is_sync(scope_) && outlasted(*last)) return {};
    return {std::min(last->end_ns, horizon_ns_) - call_.start_ns, blame(*last)};
  }

 private:
  // A copy can have waited only until its own transfer began, and does so on its own stream.
  void find_own_copy(std::span<const FinishedWork> candidates) {
    const uint64_t return_ns = horizon_ns_;
    for (const FinishedWork& work : candidates) {
      if (work.correlation != call_.correlation) continue;
      if (stream_ == 0) never_ran_in_call_ = work.start_ns > return_ns + wake_up_ns;
      stream_ = work.stream;
      linked_ |= devices_of(work);
      horizon_ns_ = std::max(call_.start_ns, std::min(horizon_ns_, work.start_ns));
    }
  }

  bool is_earlier(const FinishedWork& work) const {
    return work.correlation != call_.correlation &&
           (precedes(work.correlation, call_.correlation) || work.start_ns < call_.start_ns);
  }

  bool is_here(const FinishedWork& work) const {
    return may_be_same(call_.device, work.device) || work.peer == call_.device;
  }

  // Another device's work cannot have held the call up, unless the program has joined the two.
  bool is_within_reach(const FinishedWork& work, uint64_t joined = 0) const {
    return is_here(work) || ((linked_ | joined) >> work.device & 1) != 0;
  }

  // A copy between two devices can wait for both.
  static uint64_t devices_of(const FinishedWork& work) {
    return uint64_t{1} << work.device | uint64_t{1} << work.peer;
  }

  // Work that this kind of call is known to wait for, if it waits at all.
  bool in_scope(const FinishedWork& work) const {
    if (scope_ == WaitScope::context || scope_ == WaitScope::sync_context) {
      return call_.subject != 0 ? work.context == call_.subject : is_here(work);
    }
    return stream_ != 0 && work.stream == stream_;
  }

  // Other work, as through an event or the legacy stream, counts only if the call moved on right
  // after it. A call that is no sync must also have been held for far longer than that took.
  bool released_by(const FinishedWork& work) const {
    const uint64_t tail_ns = gap(work.end_ns, horizon_ns_);
    const uint64_t held_ns = work.end_ns - call_.start_ns;
    if (tail_ns > wake_up_ns + call_.duration_ns / 50) return false;
    return is_sync(scope_) || held_ns >= std::max(2 * min_wait_ns, 10 * tail_ns);
  }

  const FinishedWork* last_awaited() const {
    const FinishedWork* own = nullptr;
    const FinishedWork* others[2] = {};  // on the call's device, and on another
    for (auto work = during_.rbegin(); work != during_.rend() && own == nullptr; ++work) {
      if (!is_earlier(*work)) continue;
      if (in_scope(*work)) {
        own = &*work;
      } else if (work->start_ns < horizon_ns_ && is_within_reach(*work)) {
        const FinishedWork*& other = others[is_here(*work) ? 0 : 1];
        if (other == nullptr) other = &*work;
      }
    }
    if (own != nullptr && gap(own->end_ns, horizon_ns_) <= wake_up_ns) return own;
    for (const FinishedWork* other : others) {
      if (other != nullptr && released_by(*other)) return other;
    }
    return own;
  }

  // A call that returns while earlier work of the same scope is unfinished only overlapped it. A
  // launch that another thread began first, but that this call held up, is not earlier work.
  bool outlasted(const FinishedWork& last) const {
    return std::any_of(later_.begin(), later_.end(), [&](const FinishedWork& work) {
      return is_earlier(work) && work.submitted_ns <= call_.start_ns &&
             (in_scope(work) || work.stream == last.stream);
    });
  }

  // Walks back from the last work to the call's entry, giving each moment to one piece of work.
  // Where the streams followed so far stood idle, work elsewhere that ended just then takes over.
  std::vector<Blame> blame(const FinishedWork& last) const {
    std::vector<Blame> parts;
    std::vector<uint32_t> streams{last.stream};
    uint64_t joined = 0;
    const auto followed = [&](const FinishedWork& work) {
      return in_scope(work) || std::count(streams.begin(), streams.end(), work.stream) > 0;
    };
    uint64_t until_ns = std::min(last.end_ns, horizon_ns_);
    const auto eligible = [&](const FinishedWork& work) {
      return is_earlier(work) && work.start_ns < until_ns;
    };
    const auto idle_before = [&](size_t index) {
      while (index-- > 0 && gap(during_[index].end_ns, until_ns) <= wake_up_ns) {
        if (eligible(during_[index]) && followed(during_[index])) return false;
      }
      return true;
    };

    for (auto i = static_cast<size_t>(&last - during_.data()) + 1;
         i-- > 0 && until_ns > call_.start_ns;) {
      const FinishedWork& work = during_[i];
      if (!eligible(work)) continue;
      if (!followed(work)) {
        if (!is_within_reach(work, joined) || work.end_ns > until_ns + clock_skew_ns ||
            gap(work.end_ns, until_ns) > wake_up_ns || !idle_before(i)) {
          continue;
        }
        streams.push_back(work.stream);
      }
      const uint64_t from_ns = std::max(work.start_ns, call_.start_ns);
      const uint64_t time_ns = std::min(work.end_ns, until_ns) - from_ns;
      until_ns = from_ns;
      joined |= devices_of(work);
      const auto part = std::find_if(parts.begin(), parts.end(),
                                     [&](const Blame& known) { return known.work == work.work; });
      if (part != parts.end()) {
        part->time_ns += time_ns;
      } else {
        parts.push_back({work.work, time_ns});
      }
    }
    std::sort(parts.begin(), parts.end(),
              [](const Blame& a, const Blame& b) { return a.time_ns > b.time_ns; });
    return parts;
  }

  const CallEvent& call_;
  uint64_t linked_;  // a bit for each other device that it can have waited for
  WaitScope scope_;
  uint64_t horizon_ns_;  // the latest moment at which the call can still have been waiting
  uint64_t tolerance_ns_;
  uint32_t stream_ = 0;
  bool never_ran_in_call_ = false;  // an asynchronous copy that returned before its turn
  std::span<const FinishedWork> during_, later_;
};

}  // namespace

WaitReach reach_of(const CallEvent& call) {
  return {call.end_ns() + tolerance_for(call), is_sync(call.scope) ? 0 : size_t{look_ahead_on_all}};
}

Wait attribute_wait(const CallEvent& call, std::span<const FinishedWork> finished,
                    const DeviceLinks& links) {
  return can_have_waited(call) ? Attribution(call, finished, links).result() : Wait{};
}

}  // namespace cutrace
