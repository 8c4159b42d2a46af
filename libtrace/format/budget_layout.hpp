// The records that say where all of a run's time went. layout.hpp has the rules for all blocks.
#pragma once

#include <string_view>

#include "format/event_layout.hpp"
#include "format/histogram.hpp"

namespace cutrace {

// What a GPU spent a moment on: work, or else waiting for a thread that was doing this.
enum class Spent : uint8_t {
  busy,
  launching,  // from here, in a CUDA call
  allocating,
  copying,
  syncing,
  loading,
  other_call,
  host_work,  // from here, as the sampler saw it
  compiling,
  python_gc,
  host_blocked,
  gil_wait,
  cpu_starved,
  queued,  // the work had been submitted, and had not begun
  tracer,
  unexplained,
};
inline constexpr size_t spent_kinds = 16;

// The system calls that a sample can name, each by its place here. The first stands for any other.
inline constexpr std::string_view blocking_calls[] = {
    "",        "read", "write",  "open",    "fsync", "flock", "poll",
    "receive", "send", "accept", "connect", "sleep", "wait",  "futex"};

// The sampler found a thread in one state, outside any CUDA call, at each look from `start_ns` to
// `end_ns`. Those are the same for a single look.
struct SampleEvent {
  enum Flag : uint8_t {
    parked = 1,      // blocked until another thread wakes it, as at a lock or a condition
    in_python = 2,   // it has Python frames of its own
    is_main = 4,     // the process's first thread
    finalizing = 8,  // Python has begun to shut down, so the program's own code is over
    listens = 16,    // blocked until a socket or the standard input has something
  };

  EventStart<7, 5> head{};
  Spent state = Spent::host_work;  // from `host_work` to `cpu_starved`, or `unexplained`
  uint8_t flags = 0;
  uint32_t thread = 0;
  uint64_t start_ns = 0, end_ns = 0;
  StackRef stack = 0;     // for `gil_wait`, the holder's
  Ref range = 0;          // the name of the thread's enclosing NVTX range
  uint32_t reach_ns = 0;  // the time between looks, and so how far beyond its ends it may hold
  // For `gil_wait`, the thread that has Python's lock. For `host_blocked`, one of `blocking_calls`.
  uint32_t detail = 0;

  uint32_t holder() const { return state == Spent::gil_wait ? detail : 0; }
  std::string_view system_call() const {
    const bool has_one = state == Spent::host_blocked && detail < std::size(blocking_calls);
    return blocking_calls[has_one ? detail : 0];
  }
  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool is_sound() const {
    return (state >= Spent::host_work && state <= Spent::cpu_starved) ||
           state == Spent::unexplained;
  }
};

// How the sampler is running. Written by its thread.
struct SamplerBlock {
  static constexpr BlockType type{31};
  static constexpr size_t most = 1;
  BlockHeader header;
  uint64_t looks, cost_ns;  // each at all threads, and the processor time that they took
  Ref lacks;                // what it cannot see on this machine, with the fix; 0 if nothing
  uint32_t reserved;
  uint64_t looked_ns;  // last, so the process was alive then; 0 if unknown
};

struct BudgetKey {
  enum Flag : uint8_t {
    estimated = 1,    // a node's share of a graph that was timed whole
    rest = 2,         // all of its kind for which there was no room
    may_be_busy = 4,  // unexplained, since work that was never timed may have been running
  };

  // With an `after`, the thread's own line is unknown: it was between those two CUDA calls.
  StackRef stack = 0, after = 0;
  Ref range = 0;
  Ref work = 0, graph = 0;  // that ran, and the graph that it is a node of
  DeviceId device = 0;
  Spent spent = Spent::unexplained;
  uint8_t flags = 0, reserved = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool operator==(const BudgetKey&) const = default;
};

struct BudgetRow {
  BudgetKey key;
  uint64_t count = 0, time_ns = 0;  // the count is of runs, for `busy`
};

// One device's time after warm-up. The collector thread writes this and the next three.
struct BudgetBlock {
  static constexpr BlockType type{32};
  static constexpr size_t most = no_device + 1;
  BlockHeader header;
  uint64_t device;
  uint64_t from_ns, until_ns;  // with warm-up
  uint64_t warm_up_ns;
  uint64_t time_ns[spent_kinds];
};

// The same time by stack, as far as there is room. A row with no time and no count is unused.
struct BudgetRowsBlock {
  static constexpr BlockType type{33};
  static constexpr size_t most = 480, size = 102;
  BlockHeader header;
  uint64_t reserved;
  BudgetRow rows[size];
};

// One device's time with its warm-up. Finding the steps moves none of it, so no figure ever falls.
struct GpuTimeBlock {
  static constexpr BlockType type{39};
  static constexpr size_t most = no_device + 1;
  BlockHeader header;
  uint64_t device;
  uint64_t time_ns[spent_kinds];
};

// A step's time of one kind, and the stack that had most of that.
struct StepPart {
  uint64_t time_ns = 0;
  StackRef stack = 0, after = 0;
};

struct SlowStep {
  uint64_t index = 0, start_ns = 0, duration_ns = 0;
  StepPart parts[spent_kinds] = {};  // over all devices
};

// Some steps in a row.
struct StepGroup {
  uint64_t start_ns = 0, total_ns = 0, max_ns = 0;
};

struct StepsBlock {
  static constexpr BlockType type{34};
  static constexpr size_t most = 1, kept_slow = 8, kept_groups = 512;
  BlockHeader header;
  Ref range;  // the name of the NVTX range that marks them, or 0 if they were found by repetition
  uint32_t warm_up_steps;  // slow ones at the front, which are not counted, but have indexes
  uint64_t count, total_ns, min_ns, max_ns;  // a count of 0 says that there are none
  uint64_t time_ns[spent_kinds];             // in them, over all devices
  uint64_t group_size;                       // doubles whenever the groups are used up
  SlowStep slowest[kept_slow];
  StepGroup groups[kept_groups];
  Histogram histogram;
};

static_assert(sizeof(SampleEvent) == 40 && sizeof(SamplerBlock) == 40);
static_assert(sizeof(BudgetRow) == 40 && sizeof(BudgetBlock) == 168);
static_assert(sizeof(GpuTimeBlock) == 144);
static_assert(sizeof(BudgetRowsBlock) == 4096 && sizeof(StepsBlock) == 25'720);

}  // namespace cutrace
