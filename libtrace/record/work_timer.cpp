#include "record/work_timer.hpp"

#include <cuda.h>

#include "calls/driver_queries.hpp"
#include "record/placement.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

static_assert(offsetof(CUlaunchConfig, hStream) == 32);

// After longer, another thread may well have put work in the stream.
constexpr uint64_t most_between_launches_ns = 100'000;

// A smaller copy's time is mostly not that of its bytes, wherever they are.
constexpr uint64_t least_placed_bytes = 128 << 10;

// No GPU has so many SMs that more blocks than this would leave most of them empty.
constexpr uint64_t few_blocks = 64;

uint64_t stream_of(const Invocation& invocation) {
  const uint64_t given = invocation.stream();
  return given != 0 ? given : invocation.per_thread ? per_thread_stream : legacy_stream;
}

// Whether the work waits in a queue of the GPU's for what is before it in its stream. A copy waits
// elsewhere, and a programmatic dependent launch does not hold up the queue.
bool waits_in_queue(const Invocation& invocation) {
  if (invocation.row->type.category != Category::launch) return false;
  const auto* config = invocation.arguments.get<const CUlaunchConfig*>(Param::config);
  if (config == nullptr || config->attrs == nullptr) return true;
  return std::none_of(config->attrs, config->attrs + config->numAttrs, [](const auto& given) {
    return given.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
           given.value.programmaticStreamSerializationAllowed != 0;
  });
}

void note_shape(ProbeEvent& timed, const Invocation& invocation, uint64_t stream) {
  const Arguments& arguments = invocation.arguments;
  const auto product = [&](Param x, Param y, Param z) {
    return uint64_t{arguments.get<uint32_t>(x)} * arguments.get<uint32_t>(y) *
           arguments.get<uint32_t>(z);
  };
  uint64_t blocks = product(Param::grid_x, Param::grid_y, Param::grid_z);
  uint64_t threads = product(Param::block_x, Param::block_y, Param::block_z);
  if (const auto* config = arguments.get<const CUlaunchConfig*>(Param::config)) {
    blocks = uint64_t{config->gridDimX} * config->gridDimY * config->gridDimZ;
    threads = uint64_t{config->blockDimX} * config->blockDimY * config->blockDimZ;
  }
  if (blocks > 0 && blocks <= few_blocks && green_multiprocessors(stream) != 0) blocks = 0;
  timed.blocks = static_cast<uint32_t>(std::min<uint64_t>(blocks, UINT32_MAX));
  timed.threads_per_block = static_cast<uint16_t>(std::min<uint64_t>(threads, UINT16_MAX));
}

}  // namespace

WorkTimer::WorkTimer(Recorder& process) : probe_(process.probe), process_(process) {}

// An attach has CUPTI's records, which should hold nothing but the program's own work.
bool WorkTimer::may_probe() const {
  return !process_.open_stream_captures.any() && !process_.coverage.collecting();
}

[[gnu::cold, gnu::noinline]] void WorkTimer::consider(CurrentCall& call,
                                                      const Invocation& invocation,
                                                      ProbePace::Kind kind, uint32_t& until_timed,
                                                      uint64_t returned_ns) {
  constexpr uint32_t next_while_barred = 16;
  const bool is_due = std::exchange(wants_next_, false) || until_timed == 0;
  wants_to_look_ = false;
  if (!probe_.is_on()) {
    until_timed = UINT32_MAX;
    return;
  }
  if (until_timed == 0) until_timed = next_while_barred;
  if (!may_probe() || !call.in_window || call.is_timed) return;

  const uint64_t from_ns = now_ns(), stream = stream_of(invocation);
  const bool waits = waits_in_queue(invocation);
  if (waits && returned_ns == timed_return_ns_ && from_ns < follow_until_ns_) {
    probe_.follow(stream, timed_.start_ns);
  }
  if (is_due) {
    const StreamProbe::Turn turn = probe_.open(kind, stream, waits);
    until_timed = turn.next;
    call.is_timed = turn.is_taken;
    if (turn.is_taken) note_shape(timed_, invocation, stream);
  }
  // It is no part of the call's own time.
  const uint64_t took_ns = now_ns() - from_ns;
  call.start_ns += took_ns;
  cost_ns_ += took_ns;
}

[[gnu::noinline]] void WorkTimer::before_copy(CurrentCall& call, const Invocation& invocation) {
  if (!probe_.is_on()) return;
  const uint64_t size = log_linear_bucket(invocation.arguments.get(Param::bytes), 1);
  const ProbePace::Kind kind = size << 48 | uint64_t{invocation.row->type.id} << 32;
  if (copies_until_timed_.find({kind, 0}) == 0) copies_until_timed_.insert({kind, 0}, 1);
  uint32_t& until_timed = *copies_until_timed_.place_of({kind, 0});
  if (--until_timed == 0 || wants_to_look_) consider(call, invocation, kind, until_timed, 0);
}

[[gnu::cold, gnu::noinline]] void WorkTimer::after_submission(const CurrentCall& call, int result,
                                                              uint64_t end_ns) {
  if (result != 0) return;
  probe_.close(work_ready_ns(call.type->category, call.start_ns, end_ns));
  const uint64_t closed_ns = now_ns();
  cost_ns_ += closed_ns - end_ns;
  follow_until_ns_ = closed_ns + most_between_launches_ns;
  timed_return_ns_ = end_ns;
  wants_to_look_ = true;
}

[[gnu::cold, gnu::noinline]] void WorkTimer::after_recording(CurrentCall& call, uint32_t tid) {
  timed_.stream = stream_key(call.stream_handle);
  timed_.thread = tid;
  timed_.start_ns = call.start_ns;
  timed_.site = call.site;
  timed_.device = call.device;
  probe_.finish(timed_);
  call.is_timed = false;
}

void WorkTimer::abandon(CurrentCall& call) {
  if (std::exchange(call.is_timed, false)) probe_.abandon();
}

[[gnu::noinline]] Ref WorkTimer::work_of_copy(CurrentCall& call) {
  CopyArguments& copy = call.copy;
  // Without its stream, there is no telling whether it went into a capture.
  if (call.captured || (call.stream_handle == 0 && process_.open_stream_captures.any())) return 0;
  const bool is_to_device = copy.unified ? copy.place_of_to() == Place::device : copy.to == 0;
  const bool is_from_device = copy.unified ? copy.place_of_from() == Place::device : copy.from == 0;
  const CopyDirection direction = !copy.seen       ? CopyDirection::unknown
                                  : is_from_device ? (is_to_device ? CopyDirection::device_to_device
                                                                   : CopyDirection::device_to_host)
                                  : is_to_device   ? CopyDirection::host_to_device
                                                   : CopyDirection::host_to_host;
  const bool is_pageable =
      call.bytes >= least_placed_bytes &&
      (copy.place_of_to() == Place::pageable || copy.place_of_from() == Place::pageable);

  const FlatMap<Ref>::Key key{call.type->id, static_cast<uint64_t>(direction) << 1 | is_pageable};
  if (const Ref known = copy_works_.find(key)) return known;
  const Ref work = call.type->name.find("Memset") != std::string_view::npos
                       ? process_.works.named(WorkKind::memset, "memset")
                       : process_.works.copy(direction, is_pageable);
  if (work != 0) copy_works_.insert(key, work);
  return work;
}

}  // namespace cutrace
