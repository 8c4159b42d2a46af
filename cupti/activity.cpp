#include "cupti/activity.hpp"

#include <cstdlib>
#include <exception>

#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// CUPTI withholds a whole buffer while one piece of work in it runs. This size holds 150 kernels.
constexpr size_t buffer_bytes = size_t{32} << 10;
constexpr size_t max_queued_records = size_t{1} << 18;

// KERNEL would serialise the GPU. Without GRAPH_TRACE, each node of a graph gets its own record.
constexpr CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                        CUPTI_ACTIVITY_KIND_MEMSET};

// CUPTI's buffer callbacks take no argument of ours.
constinit std::atomic<Activity*> instance{nullptr};

const char* copy_label(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return "copy host to device";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return "copy device to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return "copy host to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return "copy between devices";
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
      return "copy";
    default:
      return "copy device to device";
  }
}

// The record of a graph's node stands for its graph.
template <typename Record>
GpuEvent event_from(const Record& record, WorkNames& works, WorkKind kind, const char* name,
                    uint64_t bytes = 0) {
  const bool of_graph = kind == WorkKind::graph || record.graphId != 0;
  return {.device = static_cast<uint16_t>(record.deviceId),
          .correlation = record.correlationId,
          .start_ns = record.start,
          .end_ns = record.end,
          .bytes = of_graph ? 0 : bytes,
          .work = of_graph ? 0 : works.named(kind, name),
          .context = record.contextId,
          .stream = record.streamId,
          .kind = of_graph ? WorkKind::graph : kind};
}

}  // namespace

// Later versions of a record only append fields, so the oldest supported layout reads them all.
std::optional<GpuEvent> Activity::decode(const CUpti_Activity& record) {
  WorkNames& works = process_.works;
  const auto from_copy = [&](const auto& copy) {
    return event_from(copy, works, WorkKind::copy, copy_label(copy.copyKind), copy.bytes);
  };
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
      const bool named = kernel.name != nullptr && *kernel.name != '\0';
      return event_from(kernel, works, WorkKind::kernel, named ? kernel.name : "(unnamed)");
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return from_copy(reinterpret_cast<const CUpti_ActivityMemcpy5&>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return from_copy(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = reinterpret_cast<const CUpti_ActivityMemset4&>(record);
      return event_from(fill, works, WorkKind::memset, "memset", fill.bytes);
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return event_from(reinterpret_cast<const CUpti_ActivityGraphTrace&>(record), works,
                        WorkKind::graph, "");
    default:
      return std::nullopt;
  }
}

// Some versions crash when a request is declined, so memory is capped at the queue instead.
void Activity::on_request(uint8_t** buffer, size_t* size, size_t* max_records) {
  const TracerScope scope;
  *buffer = static_cast<uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *max_records = 0;
  Activity* self = instance.load();
  if (self == nullptr || *buffer == nullptr) return;
  try {
    const std::lock_guard lock(self->mutex_);
    self->handed_out_[*buffer] = now_ns();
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
      add_shared(self->process_.losses().gpu_dropped, 1);
    }
  }
  std::free(buffer);
}

void Activity::take_buffer(uint8_t* buffer, size_t valid) {
  std::vector<GpuEvent> events;
  CUpti_Activity* record = nullptr;
  while (valid > 0 && api_.cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS) {
    if (const auto event = decode(*record)) events.push_back(*event);
  }
  const std::lock_guard lock(mutex_);
  const auto handed_out = handed_out_.extract(buffer);
  if (queue_.size() + events.size() > max_queued_records) {
    add_shared(process_.losses().gpu_dropped, events.size());
    return;
  }
  for (const GpuEvent& event : events) {
    queue_.push_back({event, handed_out.empty() ? 0 : handed_out.mapped()});
  }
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

void Activity::enable(GraphTracing graphs) {
  instance = this;
  observe_clocks();
  api_.check(api_.cuptiActivityRegisterCallbacks(on_request, on_complete), "take buffers");
  api_.check(api_.cuptiActivityEnable(kinds[0]), "record kernels");
  for (const CUpti_ActivityKind kind : std::span(kinds).subspan(1)) api_.cuptiActivityEnable(kind);
  whole_graphs_ = graphs == GraphTracing::whole &&
                  api_.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE) == CUPTI_SUCCESS;
}

void Activity::disable() {
  for (const CUpti_ActivityKind kind : kinds) api_.cuptiActivityDisable(kind);
  if (whole_graphs_) api_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

void Activity::forget_in_child() { instance = nullptr; }

Activity::Batch Activity::collect(bool last) {
  Batch batch{.records = {}, .complete_until_ns = last ? UINT64_MAX : now_ns()};
  api_.cuptiActivityFlushAll(0);
  if (last) api_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (size_t dropped = 0;
      api_.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS) {
    add_shared(process_.losses().gpu_dropped, dropped);
  }

  std::vector<RawRecord> raw;
  {
    // CUPTI reserves a record when its work is submitted. So whatever has not arrived was
    // submitted no earlier than the oldest buffer that CUPTI still holds was handed out.
    const std::lock_guard lock(mutex_);
    raw.swap(queue_);
    for (const auto& [buffer, since_ns] : handed_out_) {
      if (!last) batch.complete_until_ns = std::min(batch.complete_until_ns, since_ns);
    }
  }

  observe_clocks();
  const uint64_t latest_ns = now_ns();
  batch.records.reserve(raw.size());
  for (auto& [event, earliest_ns] : raw) {
    if (last && event.end_ns == 0) continue;  // still running; counted as a launch with no record
    const auto offset = clock_.offset_for(event.start_ns, event.end_ns, earliest_ns, latest_ns);
    if (!offset) {
      add_shared(process_.losses().gpu_invalid, 1);
      continue;
    }
    event.start_ns -= *offset;
    event.end_ns -= *offset;
    batch.records.push_back(event);
  }
  return batch;
}

}  // namespace cutrace
