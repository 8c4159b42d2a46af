#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "probe/event_clock.hpp"
#include "probe/pace.hpp"

namespace cutrace {

// Two CUDA events around one piece of work, and what is known of that so far.
struct EventPair {
  uint64_t first = 0, second = 0, stream = 0;
  ProbePace::Kind kind = 0;
  PairTimes times{};
  ProbeEvent work{};
};

// The probe's events in one context. They are never destroyed: they go with it. Use it only on a
// thread whose current context that is, in the relaxed capture mode.
class ContextEvents {
 public:
  // Nothing if the stream is another context's, is being captured, or has too many unread.
  std::optional<EventPair> open(uint64_t context, uint64_t stream);
  // False if the pair is of no use.
  bool close(EventPair& pair);

  void await(const EventPair& pair) { unread_.push_back(pair); }
  // For a pair that will not be read.
  void put_back(const EventPair& pair);

  // Passes on each awaited pair whose work is over. It never waits.
  void read(const std::function<void(const EventPair&)>& take);
  bool has_unread() const { return !unread_.empty(); }

  // The driver's first error, after which it is asked nothing more.
  int error() const { return error_; }

 private:
  bool succeeds(int result);
  uint64_t spare_event();
  bool place(EventPair& pair);

  std::vector<uint64_t> spare_;
  std::vector<EventPair> unread_;
  uint64_t last_read_ = 0;  // the event that the next is timed from
  double last_read_at_ = 0;
  EventClock clock_;
  int error_ = 0;
};

}  // namespace cutrace
