// Works out when a GPU ran each piece of work, from the calls and the few pieces that were timed.
// docs/reference/estimates.md has the method.
#pragma once

#include "estimate/own_costs.hpp"
#include "estimate/stream_queue.hpp"

namespace cutrace {

// What has been worked out since the last time, in no order.
struct Estimate {
  // Each that gave a GPU work has a correlation id, and a site with its line if one is known.
  std::vector<TimedCall> calls;
  // Where work may have taken any time, it is left out, as if its record had been lost.
  std::vector<GpuEvent> work;
  uint64_t complete_until_ns = 0;  // all work that was submitted before this has been given
};

class WorkEstimator {
 public:
  explicit WorkEstimator(EstimateLookups lookups) : lookups_(std::move(lookups)) {}
  WorkEstimator(const WorkEstimator&) = delete;
  WorkEstimator& operator=(const WorkEstimator&) = delete;

  void add(const TimedCall& call) { calls_.push_back(call); }
  void add(const ProbeEvent& timed);
  void add(const SampleEvent& sample);

  // Every call that ended by `known_ns` has been added, and UINT64_MAX says that there are no more.
  // `waiting_since_ns` is the start of the oldest open call that may yet prove something. The
  // result lasts until the next time.
  const Estimate& advance(uint64_t known_ns, uint64_t waiting_since_ns = UINT64_MAX);

 private:
  StreamQueue& queue_of(DeviceId device, StreamKey stream);
  uint64_t end_of_others(DeviceId device, const StreamQueue& own) const;
  void take(TimedCall call);
  void submit(TimedCall& call, Category category, StreamKey stream);
  void prove(const TimedCall& call, Category category, StreamKey stream);
  StreamQueue::Proof proof_by(const TimedCall& call, uint64_t own_ns) const;

  const EstimateLookups lookups_;
  KnownSites sites_{lookups_};
  std::vector<TimedCall> calls_;
  std::map<std::pair<uint64_t, uint32_t>, ProbeEvent> timed_;  // by their calls' start and thread
  std::map<std::pair<DeviceId, StreamKey>, StreamQueue> queues_;
  std::unordered_map<uint32_t, StreamKey> last_streams_;  // by thread
  std::unordered_map<uint32_t, uint64_t> starved_ns_;     // when each last had no core
  uint32_t correlation_ = 0;
  OwnCosts own_costs_;
  Estimate estimate_;
  size_t given_ = 0;  // of its work
};

}  // namespace cutrace
