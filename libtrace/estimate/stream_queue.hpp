#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "estimate/known_sites.hpp"

namespace cutrace {

// Work that has been submitted, and whose times are not yet decided.
struct QueuedWork {
  uint64_t called_ns = 0, returned_ns = 0;
  uint64_t ready_ns = 0;      // the earliest that it can begin
  KnownSite* site = nullptr;  // null if the capture had no room for one
  Ref site_ref = 0, work = 0;
  uint32_t correlation = 0, tid = 0;
  uint64_t others_end_ns = 0;  // of the earlier work in the GPU's other streams, as expected
  bool begins_transfers = false;
  std::optional<Expected> timed{};  // if it was, but only roughly
};

// One stream's work runs in order, each piece for about as long as its kind does. Whenever some of
// it is known to be over, the times of that part are fitted to this, and given out.
class StreamQueue {
 public:
  StreamQueue(DeviceId device, StreamKey stream, std::vector<GpuEvent>& out)
      : device_(device), stream_(stream), out_(out) {}

  void push(QueuedWork work);

  // The work was over by this time. If something waited for it, it ended just then.
  struct Proof {
    uint64_t time_ns = UINT64_MAX;
    uint64_t waited_ns = 0;
    bool may_be_late = false;  // since the thread that waited has been losing its core
  };
  // For all whose calls had returned at that moment.
  void settle(uint64_t returned_by_ns, const Proof& proof);
  // False if its call is not in the queue.
  bool settle(const ProbeEvent& timed);
  // With no proof: all that should have ended by then, and any more than it may hold.
  void settle_old(uint64_t ended_by_ns);

  // When all of it should be over.
  uint64_t end_ns() const { return end_ns_; }
  // How far off that may be, if the last work was timed and there has been no proof since.
  std::optional<uint64_t> slack_of_end() const { return slack_of_end_; }
  bool has_guess() const;
  bool is_empty() const { return queue_.empty(); }
  uint64_t first_called_ns() const {
    return queue_.empty() ? UINT64_MAX : queue_.front().called_ns;
  }

 private:
  // From `free_ns_`.
  struct Fitted {
    double ready, gap, length, spread;
    bool is_guess;
    double start = 0, end = 0;
  };

  void settle_first(size_t count, const Proof& proof);
  double run_in_order();
  void lengthen_to(double end, const Proof& proof);
  void shorten_to(double end);
  void give(const QueuedWork& work, uint64_t start_ns, uint64_t end_ns);
  void expect_anew();

  DeviceId device_;
  StreamKey stream_;
  std::vector<GpuEvent>& out_;
  std::deque<QueuedWork> queue_;
  uint64_t free_ns_ = 0;  // when the work that has been given out ended
  uint64_t end_ns_ = 0;
  std::optional<uint64_t> slack_of_end_;
  bool was_transfer_ = false;
  std::vector<Fitted> fitted_;
};

}  // namespace cutrace
