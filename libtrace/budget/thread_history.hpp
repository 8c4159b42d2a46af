#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "budget/inputs.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// What a thread was doing for a while.
struct Doing {
  uint64_t from_ns = 0, to_ns = 0;
  Spent spent = Spent::unexplained;
  uint8_t flags = 0;  // a SampleEvent's
  StackRef stack = 0, after = 0;
  Ref range = 0;
  bool waits = false;  // in a call that returns only once earlier work is over

  bool has(SampleEvent::Flag flag) const { return (flags & flag) != 0; }
};

// What serves the histories of all threads.
struct HostFacts {
  bool is_sampled = false;
  uint64_t recording_ns = 0;                            // that follow a call that has a stack
  std::unordered_multimap<uint32_t, CallStall> stalls;  // by correlation id

  // The latest sample from each kind of short pause between two calls.
  struct Held : SampleEvent {
    explicit operator bool() const { return thread != 0; }
  };
  FlatMap<Held> held;
};

// One thread's recent calls and samples.
class ThreadHistory {
 public:
  void add(const HostCall& call);
  void add(const SampleEvent& sample) { samples_.push_back(sample); }
  // It stands until the next `forget_before`.
  void set_open(const HostCall& call) { open_ = call; }

  // Call it after adding, and before `explain`.
  void put_in_order();
  // Appends what covers that time, exactly and in order.
  void explain(uint64_t from_ns, uint64_t to_ns, HostFacts& facts, std::vector<Doing>& into) const;
  void forget_before(uint64_t time_ns);

  size_t size() const { return calls_.size() + samples_.size(); }
  uint64_t last_ns() const;
  // When that many more calls have ended, or UINT64_MAX.
  uint64_t after_calls(uint64_t time_ns, size_t count) const;

 private:
  // Between two calls. The stacks are those of the nearest calls that have one.
  struct Pause {
    uint64_t from_ns, to_ns;
    StackRef after, before;
    Ref range;
  };

  const HostCall* placed_from(size_t index) const;
  const HostCall* placed_before(size_t index) const;
  void explain_call(size_t index, uint64_t from_ns, uint64_t to_ns, const HostFacts& facts,
                    std::vector<Doing>& into) const;
  void explain_pause(size_t next, uint64_t from_ns, uint64_t to_ns, HostFacts& facts,
                     std::vector<Doing>& into) const;
  void explain_by_samples(const Pause& pause, uint64_t from_ns, uint64_t to_ns,
                          std::vector<Doing>& into) const;
  static Doing doing_in(const Pause& pause, const SampleEvent& sample, uint64_t from_ns,
                        uint64_t to_ns);

  std::deque<HostCall> calls_;
  std::deque<SampleEvent> samples_;
  std::optional<HostCall> open_;
  bool ends_with_open_ = false;
};

}  // namespace cutrace
