#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "probe/event_clock.hpp"
#include "probe/pace.hpp"

namespace cutrace {

// One with timing waits in a queue of the GPU's for the work before it. That holds up the streams
// that share the queue, just as a kernel would. One without timing leaves nothing in the queue.
struct CudaEvent {
  uint64_t handle = 0;
  bool has_timing = false;
};

// Two CUDA events around one piece of work, and what is known of that so far.
struct EventPair {
  CudaEvent first, second;
  uint64_t stream = 0;
  ProbePace::Kind kind = 0;
  PairTimes times{};
  ProbeEvent work{};
};

// The probe's events in one context. They are never destroyed: they go with it. Use it only on a
// thread whose current context that is, in the relaxed capture mode.
class ContextEvents {
 public:
  // Nothing if the stream is another context's, is being captured, or has too many unread. The
  // first event has timing only if the work itself waits in the queue.
  std::optional<EventPair> open(uint64_t context, uint64_t stream, bool waits_in_queue);
  // Records the second event, with no timing, and waits a moment for quick work. False if the pair
  // is of no use.
  bool close(EventPair& pair, bool seems_quick);
  // Work that waits in the queue is about to follow that of the call that began at `start_ns`. So
  // the second event may now be one with timing.
  void follow(uint64_t stream, uint64_t start_ns);

  // These four do not call the driver.
  void await(const EventPair& pair) { unread_.push_back(pair); }
  void put_back(const EventPair& pair);
  void drop_unread();
  bool has_unread() const { return !unread_.empty(); }

  // Passes on each awaited pair whose work is over, and whether it has that work's times. It never
  // waits, and returns the pause that is due before the next time.
  uint64_t read(const std::function<void(const EventPair&, bool)>& take);

  // The driver's first error, after which it is asked nothing more.
  int error() const { return error_; }

 private:
  bool succeeds(int result);
  bool record(CudaEvent& event, bool with_timing, uint64_t stream);
  void put_back(const CudaEvent& event);
  bool has_passed(const CudaEvent& event, Sighting& sighting);
  void look_at(EventPair& pair);
  void retire(const CudaEvent& event, Sighting& sighting);

  std::array<std::vector<uint64_t>, 2> spare_;  // without timing, and with
  std::vector<EventPair> unread_;
  CudaEvent last_read_;  // the one that the next stamp is counted from
  double last_stamp_ns_ = 0;
  uint64_t last_news_ns_ = 0;  // when an event was last seen to have passed
  EventClock clock_;
  int error_ = 0;
};

}  // namespace cutrace
