#include "cupti/activity.hpp"

#include <cstdlib>
#include <exception>
#include <utility>

#include "calls/driver_queries.hpp"
#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// CUPTI withholds a whole buffer while one piece of work in it runs, so buffers are small: the
// least holds 150 kernels. But changing them costs the launching thread, so they grow while they
// are used up quickly.
constexpr size_t min_buffer_bytes = size_t{32} << 10, max_buffer_bytes = size_t{256} << 10;
constexpr uint64_t quick_use_ns = 10'000'000;
constexpr size_t max_queued_records = size_t{1} << 18;

// KERNEL would serialise the GPU. Without GRAPH_TRACE, each node of a graph gets its own record.
constexpr CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                        CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_STREAM};

// From CUDA 12.4, these name the call that they were in.
constexpr uint32_t first_version_with_stalls = 22;
constexpr CUpti_ActivityKind stall_kinds[] = {CUPTI_ACTIVITY_KIND_OVERHEAD,
                                              CUPTI_ACTIVITY_KIND_JIT};

constexpr uint32_t first_version_with_green_contexts = 23;  // CUDA 12.5

// CUPTI keeps the times of running work in buffers of 100,000 kernels each. Under graphs it is
// reported to go on adding them until it has taken 1 GiB from the GPU, and then to give no times.
constexpr size_t max_pool_buffers = 16;

// CUDA 12.9. Older ones crash when a request for a buffer is declined, so memory is capped at the
// queue instead.
constexpr uint32_t first_version_to_take_no = 27;

// A record that finds no buffer still costs CUPTI some 100 bytes. Past this many, which takes over
// 100,000 launches a second, the program's threads wait for the rest of the time.
constexpr uint64_t most_declined = 200'000;

// Stream ids count up from 1.
constexpr size_t max_streams = size_t{1} << 22;

// CUPTI's buffer callbacks take no argument of ours.
constinit std::atomic<Activity*> instance{nullptr};

}  // namespace

void Activity::on_request(uint8_t** buffer, size_t* size, size_t* max_records) {
  const TracerScope scope;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local struct {
    size_t bytes = 0;
    uint64_t since_ns = 0;
  } last;
  Activity* self = instance.load();
  const uint64_t now = now_ns();
  last = {now - last.since_ns < quick_use_ns ? std::min(2 * last.bytes, max_buffer_bytes)
                                             : min_buffer_bytes,
          now};
  const bool declines = self != nullptr && self->declines_;
  if (declines && ++self->declined_ == most_declined)
    self->process_.threads.gate.hold_for(3'000'000'000);
  *buffer = declines ? nullptr : static_cast<uint8_t*>(std::malloc(last.bytes));
  *size = *buffer != nullptr ? last.bytes : 0;
  *max_records = 0;
  if (self == nullptr || *buffer == nullptr) return;
  try {
    const std::lock_guard lock(self->mutex_);
    self->handed_out_[*buffer] = now;
  } catch (const std::exception&) {
    return;  // its records are still read; calls may be judged before they arrive
  }
}

void Activity::on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid) {
  const TracerScope scope;
  if (Activity* self = instance.load()) {
    try {
      self->take_buffer(buffer, valid);
    } catch (const std::exception&) {
      if (const Users::Use use{self->process_.users}) {
        add_shared(self->account_.losses().gpu_dropped, 1);
      }
    }
  }
  std::free(buffer);
}

void Activity::take_buffer(uint8_t* buffer, size_t valid) {
  Decoded decoded;
  CUpti_Activity* record = nullptr;
  const Users::Use use(process_.users);
  while (valid > 0 && use && !discards_ &&
         api_.cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS) {
    decode_record(*record, api_.version, process_, account_, decoded.records);
  }
  const size_t count =
      decoded.records.work.size() + decoded.records.stalls.size() + decoded.records.paging.size();
  const std::lock_guard lock(mutex_);
  const auto handed_out = handed_out_.extract(buffer);
  if (!use || discards_) return;
  decoded.earliest_ns = handed_out.empty() ? 0 : handed_out.mapped();
  if (queued_records_ + count > max_queued_records) {
    add_shared(account_.losses().gpu_dropped, count);
    return;
  }
  queued_records_ += count;
  queue_.push_back(std::move(decoded));
}

// The tightest of a few tries, since the thread can be descheduled between the readings.
void Activity::observe_clocks() {
  uint64_t best_gap_ns = UINT64_MAX;
  uint64_t cupti_ns = 0;
  uint64_t own_ns = 0;
  for (int i = 0; i < 5; ++i) {
    uint64_t reading = 0;
    const uint64_t before_ns = now_ns();
    if (api_.cuptiGetTimestamp(&reading) != CUPTI_SUCCESS) return;
    const uint64_t gap_ns = now_ns() - before_ns;
    if (gap_ns >= best_gap_ns) continue;
    best_gap_ns = gap_ns;
    cupti_ns = reading;
    own_ns = before_ns + gap_ns / 2;
  }
  clock_.observe(cupti_ns, own_ns);
}

bool Activity::enable_kind(CUpti_ActivityKind kind) {
  if (api_.cuptiActivityEnable(kind) != CUPTI_SUCCESS) return false;
  enabled_.push_back(kind);
  return true;
}

// Inside cuInit it is too early for this, and it is tried again later.
void Activity::enable_paging() {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD}) {
    counters.push_back(
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  }
  const auto configure = [&](size_t count) {
    return api_.cuptiActivityConfigureUnifiedMemoryCounter(counters.data(),
                                                           static_cast<uint32_t>(count));
  };
  // The last is only for several GPUs, which may refuse it unless they are peers. The driver is
  // not asked how many there are until it is known to have started.
  CUptiResult result = configure(counters.size() - 1);
  if (result == CUPTI_SUCCESS && device_count() > 1 &&
      configure(counters.size()) != CUPTI_SUCCESS) {
    result = configure(counters.size() - 1);
  }
  if (result == CUPTI_SUCCESS && !enable_kind(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)) {
    result = CUPTI_ERROR_NOT_SUPPORTED;
  }
  paging_not_ready_ = result == CUPTI_ERROR_NOT_READY;
  const std::string reason =
      result == CUPTI_SUCCESS ? ""
                              : "this platform has no such counters (" + api_.name_of(result) + ')';
  store(account_.header().paging_reason, process_.writer.intern(reason));
  if (result == CUPTI_SUCCESS) account_.set_flag(flag_had_paging);
}

void Activity::set_pool_limit(size_t buffers) {
  size_t size = sizeof buffers;
  api_.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &size, &buffers);
}

void Activity::take_buffers() {
  instance = this;
  observe_clocks();
  api_.check(api_.cuptiActivityRegisterCallbacks(on_request, on_complete), "take buffers");
  if (is_late_) newly_dropped();  // by an earlier attach
}

void Activity::enable(const ActivitySettings& settings) {
  size_t size = sizeof earlier_pool_limit_;
  api_.cuptiActivityGetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &size,
                                 &earlier_pool_limit_);
  if (earlier_pool_limit_ > max_pool_buffers) set_pool_limit(max_pool_buffers);
  api_.check(api_.cuptiActivityEnable(kinds[0]), "record kernels");
  is_enabled_ = true;
  enabled_.push_back(kinds[0]);
  for (const CUpti_ActivityKind kind : std::span(kinds).subspan(1)) enable_kind(kind);
  if (settings.graphs == GraphTracing::whole) enable_kind(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  if (api_.version >= first_version_with_stalls && enable_kind(stall_kinds[0]) &&
      enable_kind(stall_kinds[1])) {
    account_.set_flag(flag_had_stalls);
  }
  if (api_.version >= first_version_with_green_contexts) enable_kind(CUPTI_ACTIVITY_KIND_CONTEXT);
  if (api_.version >= first_version_with_green_kind) {
    enable_kind(static_cast<CUpti_ActivityKind>(green_context_kind));
  }
  if (settings.paging) {
    enable_paging();
  } else {
    store(account_.header().paging_reason,
          process_.writer.intern(is_late_ ? "attach does not record them" : "CUTRACE_PAGING is 0"));
  }
}

void Activity::disable_paging() {
  paging_not_ready_ = false;
  if (std::erase(enabled_, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) > 0) {
    // CUPTI gives no buffer back meanwhile.
    declines_ = discards_ && api_.version >= first_version_to_take_no;
    api_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (declines_.exchange(false)) process_.threads.gate.open();
  }
}

void Activity::restore_pool_limit() {
  if (earlier_pool_limit_ > max_pool_buffers) set_pool_limit(std::exchange(earlier_pool_limit_, 0));
}

void Activity::disable() {
  is_enabled_ = false;
  if (has_ended()) return;
  restore_pool_limit();
  disable_paging();
  for (const CUpti_ActivityKind kind : enabled_) api_.cuptiActivityDisable(kind);
  enabled_.clear();
}

bool Activity::is_drained() {
  api_.cuptiActivityFlushAll(0);
  const std::lock_guard lock(mutex_);
  return handed_out_.empty();
}

size_t Activity::newly_dropped() const {
  size_t count = 0;
  return api_.cuptiActivityGetNumDroppedRecords(nullptr, 0, &count) == CUPTI_SUCCESS ? count : 0;
}

void Activity::forget_in_child() { instance = nullptr; }

template <typename Record>
void Activity::move_to_own_clock(const std::vector<Record>& records, uint64_t earliest_ns,
                                 bool last, std::vector<Record>& into) {
  const uint64_t latest_ns = now_ns();
  for (Record record : records) {
    if (last && record.end_ns == 0) continue;  // still running; counted as a launch with no record
    const auto offset = clock_.offset_for(record.start_ns, record.end_ns, earliest_ns, latest_ns);
    if constexpr (std::is_same_v<Record, GpuEvent>) {
      untimed_lead_ =
          offset ? untimed_lead_ - std::min<uint64_t>(untimed_lead_, 1) : untimed_lead_ + 1;
    }
    if (!offset) {
      if constexpr (!std::is_same_v<Record, StallRecord>)
        add_shared(account_.losses().gpu_invalid, 1);
      continue;
    }
    record.start_ns -= *offset;
    record.end_ns -= *offset;
    into.push_back(record);
  }
}

void Activity::flush(bool last) {
  if (paging_not_ready_ && !last) enable_paging();
  // A CUPTI that is too old to announce its end shows it here.
  const CUptiResult result = api_.cuptiActivityFlushAll(0);
  if (result == CUPTI_ERROR_NOT_INITIALIZED && is_enabled_ && !has_ended()) end_ = result;
  if (has_ended()) return;
  if (last) api_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  // What an attach's last flush drops came after it, or is a launch with no record.
  if (!last || !is_late_) add_shared(account_.losses().gpu_dropped, newly_dropped());
}

GpuRecords Activity::collect(bool last) {
  GpuRecords batch{.complete_until_ns = last ? UINT64_MAX : now_ns()};
  if (!has_ended()) flush(last);

  std::vector<Decoded> buffers;
  {
    // CUPTI reserves a record when its work is submitted. So whatever has not arrived was
    // submitted no earlier than the oldest buffer that CUPTI still holds was handed out.
    const std::lock_guard lock(mutex_);
    buffers.swap(queue_);
    batch.work.reserve(std::exchange(queued_records_, 0));
    for (const auto& [buffer, since_ns] : handed_out_) {
      if (!last) batch.complete_until_ns = std::min(batch.complete_until_ns, since_ns);
    }
  }

  if (!has_ended()) observe_clocks();
  const uint64_t start_ns = account_.header().start_ns;
  for (const auto& [records, earliest_ns] : buffers) {
    // A buffer's age tells which side of a step its work is on. It is no limit otherwise, since a
    // thread can be paused between submitting work and asking for the buffer.
    move_to_own_clock(records.work, clock_.has_stepped() ? earliest_ns : start_ns, last,
                      batch.work);
    // These are written once they are over, so they can be older than their buffer.
    move_to_own_clock(records.stalls, start_ns, last, batch.stalls);
    move_to_own_clock(records.paging, start_ns, last, batch.paging);
    for (const auto& [stream, kind] : records.streams) {
      if (stream >= max_streams) continue;
      streams_.resize(std::max<size_t>(streams_.size(), stream + 1));
      streams_[stream] = kind;
    }
  }
  for (GpuEvent& work : batch.work) {
    if (work.stream < streams_.size()) work.stream_kind = streams_[work.stream];
  }
  return batch;
}

}  // namespace cutrace
