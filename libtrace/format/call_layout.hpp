// The blocks about calls and their waits. layout.hpp has the rules for all blocks.
#pragma once

#include "format/histogram.hpp"
#include "format/layout.hpp"

namespace cutrace {

// Never changes.
struct CallBlock {
  static constexpr BlockType type{2};
  BlockHeader header;
  Ref name;
  Ref runtime_name;  // the runtime call that this is, or stands for
  CallId id;
  Api api;
  Category category;
  uint32_t reserved;
};

// Written by the thread that holds it. An exited thread's block passes to the next new thread.
struct ThreadBlock {
  static constexpr BlockType type{3};
  BlockHeader header;
  uint32_t tid;
  uint32_t open_call;     // a CallId, or 0 between calls
  uint64_t since_ns;      // when the open call began, or the last one ended
  uint64_t recording_ns;  // spent on recording after calls had ended, from samples
};

inline constexpr size_t kept_slow_calls = 8;

struct SlowCall {
  uint64_t start_ns, duration_ns;
  uint64_t startup_ns;
  uint64_t bytes;  // allocated or freed
  uint32_t tid;
  uint32_t correlation;
};

// One call on one ThreadBlock, written by its thread. A reader adds up all blocks of a call.
struct CallStatsBlock {
  static constexpr BlockType type{4};
  BlockHeader header;
  uint64_t call;
  uint64_t count, errors, total_ns, min_ns, max_ns;
  uint64_t startup_ns;
  uint64_t records_expected;  // launches that should each leave a GPU record
  double total_squares;
  uint64_t slow_floor_ns;  // the shortest of `slowest`
  SlowCall slowest[kept_slow_calls];
  Histogram histogram;
  Ref slow_sites[kept_slow_calls];  // the SiteBlock of each of `slowest`, or 0
};

// Written under the recorder's lock.
struct ErrorCountBlock {
  static constexpr BlockType type{5};
  BlockHeader header;
  uint32_t call;
  int32_t code;
  Ref name;
  uint32_t reserved;
  uint64_t count;
};

struct SlowWait {
  uint64_t start_ns, duration_ns;
  uint64_t wait_ns;
  uint64_t culprit_ns;
  Ref culprit;
  uint32_t correlation;
};

// Written by the collector thread. A call is `blocked` when it waited for half its time or more.
struct CallWaitsBlock {
  static constexpr BlockType type{7};
  BlockHeader header;
  uint64_t call;
  uint64_t wait_ns;
  uint64_t blocked_calls, blocked_total_ns, blocked_wait_ns;
  SlowWait slowest[kept_slow_calls];
  uint64_t reserved[2];
  Stalls stalls;
  Stalls slow_stalls[kept_slow_calls];  // of each of `slowest`
};

// How long one piece of work ran while blocked calls waited for it. By the collector thread.
struct CulpritBlock {
  static constexpr BlockType type{8};
  BlockHeader header;
  uint32_t call;
  Ref work;
  uint64_t time_ns, calls;
};

// Counts up to 15 get a range each; above that, ranges are at most 12.5% wide.
constexpr uint32_t live_range_index(uint64_t count) {
  return static_cast<uint32_t>(log_linear_bucket(count, 3));
}

struct LiveRange {
  uint64_t min, max, sum;
};

// Launches or syncs of one thread, for one kernel, during one visit to a range of live counts.
// Written by that thread.
struct LiveCellBlock {
  static constexpr BlockType type{9};
  BlockHeader header;
  Category category;
  uint8_t mixed;  // not comparable: several kernels or visits, or launches into a deep queue
  CallId call;
  Ref work;  // what was launched; for a sync, what this thread launched last
  uint64_t count, first_ns, last_ns;
  LiveRange managed, pinned;
  CoarseHistogram latency;
};

// The syncs of a cell with the GPU's running time taken out. Written by the collector thread.
struct LiveOwnCostBlock {
  static constexpr BlockType type{10};
  BlockHeader header;
  uint64_t cell;
  uint64_t gpu_ns;
  CoarseHistogram latency;
};

static_assert(sizeof(CallBlock) == 24 && sizeof(ThreadBlock) == 32);
static_assert(sizeof(CallStatsBlock) == 11448 && sizeof(ErrorCountBlock) == 32);
static_assert(sizeof(CallWaitsBlock) == 672 && sizeof(CulpritBlock) == 32);
static_assert(sizeof(LiveCellBlock) == 3288 && sizeof(LiveOwnCostBlock) == 3224);

}  // namespace cutrace
