#include "cupti/record_decoder.hpp"

#include <cstring>
#include <optional>

namespace cutrace {
namespace {

CopyDirection direction_of(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return CopyDirection::host_to_device;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return CopyDirection::device_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return CopyDirection::host_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return CopyDirection::between_devices;
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
      return CopyDirection::unknown;
    default:
      return CopyDirection::device_to_device;
  }
}

// The record of a graph's node stands for its graph.
template <typename Record>
GpuEvent event_from(const Record& record, WorkKind kind, uint64_t bytes) {
  const bool of_graph = kind == WorkKind::graph || record.graphId != 0;
  if constexpr (requires { record.graphNodeId; }) {
    if (of_graph) bytes = record.graphNodeId;
  }
  return {.device = device_id(record.deviceId),
          .correlation = record.correlationId,
          .start_ns = record.start,
          .end_ns = record.end,
          .bytes = bytes,
          .context = record.contextId,
          .stream = record.streamId,
          .kind = of_graph ? WorkKind::graph : kind};
}

LaunchShape shape_of(const CUpti_ActivityKernel9& kernel) {
  const auto size = [](int32_t value) { return static_cast<uint32_t>(value); };
  return {{size(kernel.gridX), size(kernel.gridY), size(kernel.gridZ)},
          {size(kernel.blockX), size(kernel.blockY), size(kernel.blockZ)},
          {kernel.clusterX, kernel.clusterY, kernel.clusterZ},
          kernel.registersPerThread,
          kernel.localMemoryPerThread,
          size(kernel.staticSharedMemory),
          size(kernel.dynamicSharedMemory),
          kernel.sharedMemoryExecuted};
}

static_assert(static_cast<int>(MemoryPlace::pageable) == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE &&
              static_cast<int>(MemoryPlace::managed_static) ==
                  CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);

// By number, so that this builds with the headers of toolkits that lack the names.
std::optional<StallRecord::Kind> stall_kind(uint32_t overhead) {
  switch (overhead >> 16) {
    case 0:
      return overhead == 1 ? std::optional(StallRecord::jit) : std::nullopt;
    case 1:  // CUPTI's flushes, instrumentation, resources and buffer requests
    case 2:
    case 3:
    case 7:
      return StallRecord::tracer;
    case 4:  // modules, functions
    case 5:
      return StallRecord::load;
    case 6:
      return StallRecord::queue;
    case 8:
      return StallRecord::paging_setup;
    default:
      return std::nullopt;
  }
}

// These are collected only from a CUPTI whose records have the correlation id, which comes next.
void decode_overhead(const CUpti_ActivityOverhead& overhead, DecodedRecords& into) {
  uint32_t correlation = 0;
  std::memcpy(&correlation, &overhead + 1, sizeof correlation);
  if (const auto kind = stall_kind(overhead.overheadKind)) {
    into.stalls.push_back({*kind, correlation, overhead.start, overhead.end});
  }
}

void decode_paging(const CUpti_ActivityUnifiedMemoryCounter2& counter, DecodedRecords& into) {
  PagingEvent record{.start_ns = counter.start,
                     .end_ns = std::max(counter.start, counter.end),
                     .address = counter.address,
                     .amount = counter.value};
  switch (counter.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      record.device = device_id(counter.dstId);
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      record.kind = PagingEvent::to_host;
      record.device = device_id(counter.srcId);
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      record.kind = PagingEvent::from_peer;
      record.device = device_id(counter.dstId);
      record.peer = device_id(counter.srcId);
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      record.kind = PagingEvent::gpu_fault;
      record.device = device_id(counter.srcId);
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      record.kind = PagingEvent::cpu_fault;
      record.device = no_device;
      record.amount = 1;  // its value is a program counter
      break;
    default:
      return;
  }
  record.requested =
      record.is_migration() && counter.flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER;
  into.paging.push_back(record);
}

// By offset, since older headers lack the fields. Contexts are recorded only by a CUPTI that has
// them.
void decode_context(const CUpti_Activity& record, LaunchShapes& shapes) {
  struct {
    uint32_t kind, context, device, api_and_stream, parent;
    uint8_t is_green, padding;
    uint16_t multiprocessors;
  } any{};
  struct {
    uint32_t kind, context, parent, device, tpcs;
    uint16_t multiprocessors;
  } green{};
  std::memcpy(&any, &record, sizeof any);
  std::memcpy(&green, &record, sizeof green);
  if (any.kind == green_context_kind) {
    shapes.add_green_context(green.context, green.multiprocessors);
  } else if (any.is_green != 0) {
    shapes.add_green_context(any.context, any.multiprocessors);
  }
}

// From CUDA 12.8, one record can stand for several copies of a batch. The count comes next.
uint32_t copies_in(const CUpti_Activity& record, uint32_t cupti_version) {
  constexpr uint32_t first_version_with_batches = 26;
  uint64_t count = 1;
  if (cupti_version >= first_version_with_batches) {
    std::memcpy(&count, &reinterpret_cast<const CUpti_ActivityMemcpy5&>(record) + 1, sizeof count);
  }
  return static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
}

StreamKind stream_kind(CUpti_ActivityStreamFlag flag) {
  switch (flag) {
    case CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT:
      return StreamKind::blocking;
    case CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING:
      return StreamKind::non_blocking;
    case CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL:
      return StreamKind::legacy;
    default:
      return StreamKind::unknown;
  }
}

}  // namespace

// Later versions of a record only append fields, so the oldest supported layout reads them all.
void decode_record(const CUpti_Activity& record, uint32_t cupti_version, Recorder& process,
                   const Account& account, DecodedRecords& into) {
  const auto add = [&](const auto& work, WorkKind kind, uint64_t bytes = 0) -> GpuEvent& {
    return into.work.emplace_back(event_from(work, kind, bytes));
  };
  const auto add_copy = [&](const auto& copy) -> GpuEvent& {
    GpuEvent& event = add(copy, WorkKind::copy, copy.bytes);
    event.work = process.works.copy(direction_of(copy.copyKind));
    event.from = static_cast<MemoryPlace>(copy.srcKind);
    event.to = static_cast<MemoryPlace>(copy.dstKind);
    return event;
  };
  if (record.kind == CUPTI_ACTIVITY_KIND_CONTEXT || record.kind == green_context_kind) {
    return decode_context(record, process.shapes);
  }
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
      const bool named = kernel.name != nullptr && *kernel.name != '\0';
      GpuEvent& event = add(kernel, WorkKind::kernel);
      event.work = process.works.named(WorkKind::kernel, named ? kernel.name : "(unnamed)");
      event.detail = process.shapes.intern(account, shape_of(kernel));
      return;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      GpuEvent& event = add_copy(reinterpret_cast<const CUpti_ActivityMemcpy5&>(record));
      if (event.kind == WorkKind::copy) event.detail = copies_in(record, cupti_version);
      return;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record);
      add_copy(copy).peer =
          device_id(copy.dstDeviceId != copy.deviceId ? copy.dstDeviceId : copy.srcDeviceId);
      return;
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = reinterpret_cast<const CUpti_ActivityMemset4&>(record);
      GpuEvent& event = add(fill, WorkKind::memset, fill.bytes);
      event.work = process.works.named(WorkKind::memset, "memset");
      if (event.kind == WorkKind::memset) event.detail = fill.value;
      event.to = static_cast<MemoryPlace>(fill.memoryKind);
      return;
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      add(reinterpret_cast<const CUpti_ActivityGraphTrace&>(record), WorkKind::graph);
      return;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return decode_overhead(reinterpret_cast<const CUpti_ActivityOverhead&>(record), into);
    case CUPTI_ACTIVITY_KIND_JIT: {
      const auto& jit = reinterpret_cast<const CUpti_ActivityJit&>(record);
      return into.stalls.push_back({StallRecord::jit, jit.correlationId, jit.start, jit.end});
    }
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return decode_paging(reinterpret_cast<const CUpti_ActivityUnifiedMemoryCounter2&>(record),
                           into);
    case CUPTI_ACTIVITY_KIND_STREAM: {
      const auto& stream = reinterpret_cast<const CUpti_ActivityStream&>(record);
      return into.streams.push_back({uint32_t{stream.streamId}, stream_kind(stream.flag)});
    }
    default:
      return;
  }
}

}  // namespace cutrace
