// The capture file, as docs/format.md describes it. Little-endian, fixed-width, append-only.
//
//   0            4096                                                    used        capacity
//   | FileHeader | block | block | chunk | block | chunk | chunk | ... | unused ... |
//
// A block never moves and is never freed. It is filled in before `used` passes it. Each has one
// writer at a time, named below, and any number of readers, in any process.
//
// A released field keeps its place and meaning. New data goes in new block or event types, which
// older readers skip. records.hpp lists them all.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "format/control.hpp"
#include "format/shared_field.hpp"

namespace cutrace {

static_assert(std::endian::native == std::endian::little);

inline constexpr char capture_magic[8] = {'C', 'U', 'T', 'R', 'A', 'C', 'E', '\0'};
inline constexpr uint32_t format_version = 2;
inline constexpr uint64_t known_required_features = 0;

inline constexpr size_t header_bytes = 4096;
inline constexpr size_t block_alignment = 64;
inline constexpr size_t chunk_bytes = size_t{64} << 10;
inline constexpr size_t max_string_bytes = size_t{16} << 10;
inline constexpr uint64_t max_table_bytes = uint64_t{64} << 20;  // all blocks but chunks
inline constexpr uint64_t min_capture_bytes = uint64_t{1} << 20;
inline constexpr uint64_t max_capture_bytes = uint64_t{64} << 30;

// A block's offset divided by `block_alignment`. 0 refers to nothing.
using Ref = uint32_t;

// A call's number within one capture, from 1.
using CallId = uint16_t;
inline constexpr size_t max_calls = 2048;

// A GPU's ordinal in the process. Any from `no_device` on are not told apart.
using DeviceId = uint8_t;
inline constexpr DeviceId no_device = 63;

constexpr DeviceId device_id(int64_t ordinal) {
  return ordinal >= 0 && ordinal < no_device ? static_cast<DeviceId>(ordinal) : no_device;
}

// Unless both are known, they may be.
constexpr bool may_be_same(DeviceId a, DeviceId b) {
  return a == b || a == no_device || b == no_device;
}

enum class Mode : uint32_t { off, light, full };
enum class MemoryKind : uint8_t { managed, device, pinned };
inline constexpr size_t memory_kinds = 3;
inline constexpr MemoryKind all_memory_kinds[] = {MemoryKind::managed, MemoryKind::device,
                                                  MemoryKind::pinned};

enum class Api : uint8_t { runtime, driver };
enum class Category : uint8_t { other, startup, allocate, free, launch, sync, copy, load };

// What a call can wait for.
enum class WaitScope : uint8_t {
  never,
  maybe,         // a copy, or a call of which nothing is known
  context,       // no sync, yet the driver may drain the whole context first, as for a free
  sync_context,  // the last three are explicit synchronisation
  sync_stream,
  sync_event,
};

constexpr bool is_sync(WaitScope scope) { return scope >= WaitScope::sync_context; }

// The earlier work that is over once a call has succeeded.
enum class Drains : uint8_t {
  nothing,
  stream,  // all that was given to the call's stream
  device,  // all that was given to its device
  any,     // some, on any stream of any device, as for an event
};

enum class WorkKind : uint8_t { kernel, graph, copy, memset };

// An array counts as the device.
enum class CopyDirection : uint8_t {
  unknown,
  host_to_device,
  device_to_host,
  device_to_device,
  host_to_host,
  between_devices,
};

struct MemoryTotals {
  uint64_t allocations, live, peak, live_bytes, peak_bytes;
};

struct Losses {
  uint64_t calls;               // in no aggregate: the tables were full
  uint64_t table_entries;       // names, error codes or culprits that found no room
  uint64_t live_samples;        // launches and syncs missing from the live-count table
  uint64_t gpu_dropped;         // records that CUPTI or the tracer's queue dropped
  uint64_t gpu_invalid;         // records with zero, reversed or impossible times
  uint64_t unattributed;        // events overwritten or settled before their wait was known
  uint64_t events_unwritten;    // every chunk was in use
  uint64_t events_overwritten;  // the ring wrapped; aggregates are not affected
};

enum HeaderFlag : uint32_t {
  flag_exited = 1,            // the process ran its exit handlers
  flag_locked = 2,            // the writer holds an flock for as long as it lives
  flag_file_short = 4,        // the file could not grow or be written, so it lacks what came later
  flag_had_gpu = 8,           // GPU records were collected for some of the run
  flag_launch_blocking = 16,  // CUDA_LAUNCH_BLOCKING was on when the driver started
  flag_had_paging = 32,       // page faults and migrations were collected
  flag_had_stalls = 64,       // and so were the records behind `Stalls`
  flag_attached = 128,     // the file of `cutrace attach`; `flag_exited` then says that it is over
  flag_counters = 256,     // a run of `cutrace counters`, which has no latencies
  flag_every_line = 512,   // while GPU records were collected, every launch got its Python line
  flag_estimated = 1024,   // the stream probe ran, and the budget is estimated from it
  flag_had_clocks = 2048,  // NVML said what held a card's clock down
  flag_had_others = 4096,  // and how much other processes used a card
};

// What the capture was limited to. Written under the window's lock.
struct WindowState {
  Ref description;             // 0 if the whole run was recorded
  uint32_t times_opened;       // by a range or by cudaProfilerStart
  uint64_t from_ns, until_ns;  // set by delay and duration
  uint64_t open_ns;            // up to the last time that it closed
  uint64_t opened_ns;          // 0 while it is closed

  // How much of a span of time delay and duration allow.
  uint64_t time_within(uint64_t begin_ns, uint64_t end_ns) const {
    begin_ns = std::max(begin_ns, from_ns);
    return std::max(begin_ns, std::min(end_ns, until_ns)) - begin_ns;
  }
};

// Time inside calls that CUPTI's records account for.
struct Stalls {
  uint64_t load_ns;    // loading modules and functions
  uint64_t jit_ns;     // compiling PTX, or fetching it from the cache
  uint64_t queue_ns;   // waiting for room in the launch queue
  uint64_t tracer_ns;  // CUPTI's own work, outside CUDA's start-up

  uint64_t loading_ns() const { return load_ns + jit_ns; }
  uint64_t total_ns() const { return loading_ns() + queue_ns + tracer_ns; }

  Stalls& operator+=(const Stalls& more) {
    return *this = {load_ns + more.load_ns, jit_ns + more.jit_ns, queue_ns + more.queue_ns,
                    tracer_ns + more.tracer_ns};
  }
};

// A process's place in a job of many. Each is one more than the launcher said, or 0 if unknown.
struct JobPlace {
  uint32_t rank, local_rank, ranks;
  Ref id;  // what the launcher calls the job
};

struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t first_block;        // offset
  uint64_t required_features;  // a reader refuses bits that it does not know
  uint64_t optional_features;  // a reader ignores bits that it does not know
  uint64_t capacity;
  uint64_t used;
  uint32_t pid, parent_pid;
  Mode mode;
  uint32_t flags;
  uint64_t start_ns, start_unix_ns;  // one moment on both clocks
  uint64_t end_ns;
  uint64_t tracer_startup_ns;  // loading and starting CUPTI
  Ref program, command, host;
  Ref mode_reason;  // why `full` became `light`
  uint32_t driver_version, cupti_version;
  MemoryTotals memory[memory_kinds];  // under the ledger's lock
  Losses losses;                      // by atomic addition
  Control control;
  uint64_t gpu_busy_ns;  // when any GPU was running recorded work
  Ref paging_reason;     // why page faults were not collected in `full`
  uint32_t reserved;
  WindowState window;
  JobPlace job;
  uint64_t earlier_frees;  // in the file of an attach: of allocations from before it
  uint32_t exit_status;    // one more than it gave to exit() or _exit(), or 0 if unknown
  uint32_t reserved_too;
};

enum class BlockType : uint16_t {};

// Which totals a block or a chunk adds to. Names, stacks and the like serve all. Each attach has
// the next number from `first_attach`.
using AccountId = uint16_t;
inline constexpr AccountId every_account = 0, whole_run = 1, first_attach = 2;

struct BlockHeader {
  BlockType type;
  AccountId account;
  uint32_t size;  // with this header; a multiple of `block_alignment`
};

// The next block has the reference `next`, and those after it count on from there. This lets a file
// hold some of another's blocks, under the references that they had. Never changes.
struct RenumberBlock {
  static constexpr BlockType type{25};
  BlockHeader header;
  uint64_t next;
};

enum class SpanKind : uint32_t {
  gpu_records,  // CUPTI was on, for the whole run's totals
  attach,       // or for an attach's
  recording,    // calls were counted, in a run that is limited to some stretches
};

// A stretch of the run. Only its end changes.
struct SpanBlock {
  static constexpr BlockType type{26};
  static constexpr size_t most_of_a_kind = 1024, most = 3 * most_of_a_kind;
  BlockHeader header;
  SpanKind kind;
  uint32_t reserved;
  uint64_t from_ns;
  uint64_t until_ns;  // 0, or a time yet to come, if it lasted as long as the process
};

// Followed by `length` bytes. Never changes.
struct StringBlock {
  static constexpr BlockType type{1};
  BlockHeader header;
  uint64_t length;
};

// A piece of the event ring, written by the one thread that owns it. A reader copies `committed`
// bytes of `events` and keeps them if `sequence` is not 0 and has not changed meanwhile.
struct ChunkHeader {
  BlockHeader header;
  uint64_t sequence;
  uint64_t committed;
  uint64_t earlier_events;  // held by this chunk before its present sequence
  uint32_t tid;
  uint32_t owned;
  uint64_t events;
  // The latest start among its events, once it has no owner, and among all that had been
  // overwritten when it was begun. Both are 0 in format 1.
  uint64_t until_ns, lost_until_ns;
};

struct ChunkBlock : ChunkHeader {
  static constexpr BlockType type{12};
  static constexpr size_t capacity = chunk_bytes - sizeof(ChunkHeader);
  uint64_t words[capacity / 8];
};

static_assert(sizeof(FileHeader) == 648 && offsetof(FileHeader, memory) == 120);
static_assert(offsetof(FileHeader, control) == control_offset);
static_assert(sizeof(StringBlock) == 16 && sizeof(SpanBlock) == 32);
static_assert(sizeof(ChunkHeader) == 64 && sizeof(ChunkBlock) == chunk_bytes);

}  // namespace cutrace
