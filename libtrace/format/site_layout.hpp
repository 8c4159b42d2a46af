// The blocks that say where in the program things happened. layout.hpp has the rules for all
// blocks.
#pragma once

#include "format/layout.hpp"
#include "format/live_series.hpp"

namespace cutrace {

inline constexpr size_t max_native_frames = 128, max_python_frames = 128;  // of one stack
inline constexpr size_t max_frames = size_t{1} << 19;                      // of all of them
inline constexpr size_t max_modules = 32'768;
inline constexpr size_t max_sites = 49'152;
inline constexpr size_t max_placeless_sites = 8192;  // with no stack, once those are used up
inline constexpr size_t max_allocation_sites = 4096;
inline constexpr size_t max_listed_allocations = 262'144;
inline constexpr size_t max_range_names = 4096;
inline constexpr size_t max_range_name_bytes = 256;
inline constexpr char unnamed_ranges[] = "(others, past the limit on names)";

// An executable or a shared library. Never changes.
struct ModuleBlock {
  static constexpr BlockType type{13};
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

  auto operator<=>(const NativeFrame&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PythonFrame {
  Ref file, function;
  uint32_t line;
};

// A stack is known by its innermost frame: that frame's offset divided by its size. 0 is none.
using StackRef = uint32_t;

enum class FrameKind : uint8_t { unused, native, python };

// A node of the one tree that holds every stack. From the root come Python's frames, and then the
// native ones, less those in the tracer, the driver, CUPTI and a shared runtime. Its first word is
// written last, and then it never changes.
struct FrameNode {
  StackRef caller;  // always a lower number
  uint32_t kind : 2;
  uint32_t line : 30;  // a native frame has 1 if it and its first callers are a static runtime's
  Ref file;            // a ModuleBlock, or the name of a Python file
  uint32_t place;      // the offset in that module, or the name of the Python function

  static FrameNode of(StackRef caller, const NativeFrame& frame, bool in_static_runtime) {
    return {caller, static_cast<uint32_t>(FrameKind::native), in_static_runtime, frame.module,
            frame.offset};
  }
  static FrameNode of(StackRef caller, const PythonFrame& frame) {
    return {caller, static_cast<uint32_t>(FrameKind::python), frame.line & 0x3fffffff, frame.file,
            frame.function};
  }
  bool is(FrameKind wanted) const { return kind == static_cast<uint32_t>(wanted); }
  NativeFrame native() const { return {file, place}; }
  PythonFrame python() const { return {file, place, line}; }
};

// Filled from the front, under the stack table's lock.
struct FramesBlock {
  static constexpr BlockType type{30};
  BlockHeader header;
  uint64_t reserved;
  FrameNode nodes[127];

  static constexpr StackRef first_node(Ref block) {
    return static_cast<StackRef>(block * (block_alignment / sizeof(FrameNode)) + 1);
  }
};

// One function at an address. Its texts are strings, or 0 where they are unknown.
struct FoundFrame {
  NativeFrame address;
  Ref function, file;
  uint32_t line;
  Ref op;  // the name of the PyTorch operator that the function starts
};

// What the modules' files said about some addresses, as the process exited. The frames of one
// address are next to each other, inlined ones first. Never changes.
struct LinesBlock {
  static constexpr BlockType type{40};
  static constexpr size_t size = 42;
  static constexpr size_t max_function_bytes = 2048, max_file_bytes = 1024;
  static constexpr uint64_t name_budget = uint64_t{16} << 20;  // of all, by `mention_cost`
  BlockHeader header;
  uint64_t count;
  FoundFrame frames[size];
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

// The calls of one thread that have the same name, device, stack, NVTX range, cause and
// subject.
struct SiteBlock {
  static constexpr BlockType type{15};
  BlockHeader header;
  CallId call;
  Cause cause;
  DeviceId device;
  StackRef stack;
  Ref range;  // its name
  // A launch's WorkBlock, or an allocation's or a free's AllocationSiteBlock. While the stream
  // probe runs, a copy has a WorkBlock too.
  Ref subject;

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
  static constexpr BlockType type{16};
  BlockHeader header;
  StackRef stack;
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
  static constexpr BlockType type{17};
  BlockHeader header;
  uint64_t reserved[3];
  AllocationEntry entries[127];
};

// All allocations of one kind. Written under the ledger's lock.
struct LiveSeriesBlock {
  static constexpr BlockType type{18};
  BlockHeader header;
  uint64_t kind;  // a MemoryKind
  LiveSeries series;
};

enum class RangeStyle : uint8_t { push_pop, start_end, mark };

// The NVTX ranges or marks of one name that ended on one thread, which writes it.
struct RangeBlock {
  static constexpr BlockType type{19};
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
  uint64_t from_peer_bytes, from_peer_ns;  // moved here from another GPU
};

// The paging of one allocation site's memory on one device, during one kernel. Written by the
// collector thread.
struct PagingBlock {
  static constexpr BlockType type{20};
  static constexpr size_t most = 16'384;
  BlockHeader header;
  Ref allocation_site;  // 0 for memory that the ledger does not know
  Ref work;             // 0 outside kernels
  PagingFigures figures;
  DeviceId device;
};

static_assert(sizeof(ModuleBlock) == 64 && sizeof(FrameNode) == 16 && sizeof(FramesBlock) == 2048);
static_assert(sizeof(SiteBlock) == 128 && offsetof(SiteBlock, wait_ns) == 64);
static_assert(sizeof(AllocationSiteBlock) == 1128 && sizeof(AllocationPageBlock) == 4096);
static_assert(sizeof(LiveSeriesBlock) == 1056 && sizeof(RangeBlock) == 48);
static_assert(sizeof(PagingBlock) == 144 && sizeof(LinesBlock) == 1024);

}  // namespace cutrace
