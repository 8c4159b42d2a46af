// The blocks that say where in the program things happened. layout.hpp has the rules for all
// blocks.
#pragma once

#include "format/layout.hpp"
#include "format/live_series.hpp"

namespace cutrace {

inline constexpr size_t max_native_frames = 32;
inline constexpr size_t max_python_frames = 3;
inline constexpr size_t max_stacks = 32'768;
inline constexpr size_t max_sites = 49'152;
inline constexpr size_t max_placeless_sites = 8192;  // with no stack, once those are used up
inline constexpr size_t max_allocation_sites = 4096;
inline constexpr size_t max_listed_allocations = 262'144;
inline constexpr size_t max_range_names = 4096;
inline constexpr size_t max_range_name_bytes = 256;
inline constexpr size_t max_paging_blocks = 16'384;

// An executable or a shared library. Never changes.
struct ModuleBlock {
  static constexpr auto type = BlockType::module;
  BlockHeader header;
  Ref path;
  uint32_t build_id_bytes;
  uint64_t file_bytes, modified_ns;  // tell a file that has no build id from a rebuilt one
  uint8_t build_id[32];
};

// `offset` is an address in the module's file, inside the instruction that made the call.
struct NativeFrame {
  Ref module;
  uint32_t offset;

  auto operator<=>(const NativeFrame&) const = default;
};

struct PythonFrame {
  Ref file, function;
  uint32_t line;
};

// Followed by its native frames and then its Python frames, each from the inside out. Frames in
// the tracer, the driver, CUPTI and a shared runtime are left out. Never changes.
struct StackBlock {
  static constexpr auto type = BlockType::stack;
  BlockHeader header;
  uint8_t native_frames, python_frames;
  uint8_t python_site;        // which Python frame is the program's own
  uint8_t in_static_runtime;  // the first native frames are a static runtime's
  uint32_t reserved;
};

// What the calling thread could tell about a call. Each call has one, so no two findings share it.
enum class Cause : uint8_t {
  none,
  startup,          // the driver or a context was started in it
  first_launch,     // slow, and of a kernel or graph that had not been launched before
  deep_queue,       // a slow launch, after more unsynchronised ones than the queue holds
  behind_launches,  // in light: a slow free or copy, while launches were unsynchronised
  readback,         // a tiny copy to the host that blocks, or the sync after one that does not
  queued_readback,  // one that does not block
  pageable,         // a slow asynchronous copy of pageable memory
  pool_refill,      // a slow allocation from a pool that had shrunk
};

inline constexpr size_t kept_unsynced = 4;

// The calls of one thread that have the same name, stack, NVTX range, cause and subject.
struct SiteBlock {
  static constexpr auto type = BlockType::site;
  BlockHeader header;
  CallId call;
  Cause cause;
  uint8_t reserved;
  Ref stack;
  Ref range;    // its name
  Ref subject;  // a launch's WorkBlock, or an allocation's or a free's AllocationSiteBlock

  // By the calling thread.
  uint64_t count, total_ns;
  uint64_t bytes;               // allocated, freed or copied; for `pool_refill`, what the pool lost
  Ref unsynced[kept_unsynced];  // for `behind_launches`: the latest one's WorkBlocks, newest first

  // By the collector thread, for calls other than syncs.
  uint64_t wait_ns, blocked_wait_ns;
  Stalls stalls;
  uint32_t queue_calls;   // that waited for room in the queue
  Ref culprit;            // the work that has most of the wait, if any has more than half
  uint64_t culprit_lead;  // its lead in a running vote
};

// The allocations of one kind that were made from one stack. Written under the ledger's lock.
struct AllocationSiteBlock {
  static constexpr auto type = BlockType::allocation_site;
  BlockHeader header;
  Ref stack;
  Ref range;  // of the latest
  CallId call;
  MemoryKind kind;
  uint8_t pooled;
  uint32_t reserved;
  MemoryTotals totals;
  uint64_t repeats;   // of a size that one of the last few had
  uint64_t lives_ns;  // of those that were freed
  uint64_t last_ns;   // the latest allocation
  LiveSeries series;
};

struct AllocationEntry {
  uint64_t address, bytes, made_ns;
  uint64_t site;  // an AllocationSiteBlock, or 0 if the entry is free
};

// Live allocations. Written under the ledger's lock.
struct AllocationPageBlock {
  static constexpr auto type = BlockType::allocation_page;
  BlockHeader header;
  uint64_t reserved[3];
  AllocationEntry entries[127];
};

// All allocations of one kind. Written under the ledger's lock.
struct LiveSeriesBlock {
  static constexpr auto type = BlockType::live_series;
  BlockHeader header;
  uint64_t kind;  // a MemoryKind
  LiveSeries series;
};

enum class RangeStyle : uint8_t { push_pop, start_end, mark };

// The NVTX ranges or marks of one name that ended on one thread, which writes it.
struct RangeBlock {
  static constexpr auto type = BlockType::range;
  BlockHeader header;
  Ref name;
  RangeStyle style;
  uint8_t reserved[3];
  uint64_t count, total_ns, min_ns, max_ns;
};

struct PagingFigures {
  uint64_t gpu_faults, cpu_faults;  // the GPU's are counted in groups, as the driver handles them
  uint64_t fault_ns;                // the GPU's
  uint64_t to_device_bytes, to_device_ns, to_host_bytes, to_host_ns;
  uint64_t touched, touched_bytes;  // allocations that moved at all
  uint64_t turns;                   // times that one of them changed direction
  // Runs of the kernel that were faulting for half their time or more, and that time.
  uint64_t bound_runs, bound_run_ns, bound_fault_ns;
};

// The paging of one allocation site's memory during one kernel. Written by the collector thread.
struct PagingBlock {
  static constexpr auto type = BlockType::paging;
  BlockHeader header;
  Ref allocation_site;  // 0 for memory that the ledger does not know
  Ref work;             // 0 outside kernels
  PagingFigures figures;
};

static_assert(sizeof(ModuleBlock) == 64 && sizeof(StackBlock) == 16 && sizeof(PythonFrame) == 12);
static_assert(sizeof(SiteBlock) == 128 && offsetof(SiteBlock, wait_ns) == 64);
static_assert(sizeof(AllocationSiteBlock) == 1128 && sizeof(AllocationPageBlock) == 4096);
static_assert(sizeof(LiveSeriesBlock) == 1056 && sizeof(RangeBlock) == 48);
static_assert(sizeof(PagingBlock) == 120);

}  // namespace cutrace
