// GPU work as CUPTI's activity records have it.
#pragma once

#include <cupti.h>

#include "tests/doubles/tools.hpp"

namespace doubles {

// Every record takes the same room, so the next one is easy to find.
union Record {
  CUpti_ActivityKernel9 kernel;
  struct : CUpti_ActivityMemcpy5 {
    uint64_t count;  // from CUDA 12.8
  } copy;
  CUpti_ActivityMemcpyPtoP4 peer_copy;
  CUpti_ActivityUnifiedMemoryCounter2 paging;
  CUpti_ActivityMemset4 memset;
  CUpti_ActivityGraphTrace graph;
};

inline CUpti_ActivityKind kind_of(const GpuWork& work) {
  constexpr CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                          CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
                                          CUPTI_ACTIVITY_KIND_MEMCPY,
                                          CUPTI_ACTIVITY_KIND_MEMSET,
                                          CUPTI_ACTIVITY_KIND_MEMCPY2,
                                          CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER};
  return kinds[work.kind];
}

// `wall_start` is the work's start on CUPTI's clock.
inline Record encode(const GpuWork& work, uint64_t wall_start) {
  Record record{};
  const auto fill_times = [&](auto& fields) {
    fields.kind = kind_of(work);
    fields.start = work.start == 0 ? 0 : wall_start;
    fields.end = work.end > now() ? 0 : fields.start + (work.end - work.start);
  };
  const auto fill = [&](auto& fields) {
    fill_times(fields);
    fields.correlationId = work.correlation;
    fields.deviceId = work.device;
    fields.contextId = work.context;
    fields.streamId = work.stream;
    fields.graphId = work.graph_id;
  };
  if (work.kind == GpuWork::kernel) {
    fill(record.kernel);
    record.kernel.name = work.name;
    record.kernel.gridX = work.blocks;
    record.kernel.blockX = work.threads;
    record.kernel.gridY = record.kernel.gridZ = record.kernel.blockY = record.kernel.blockZ = 1;
    record.kernel.dynamicSharedMemory = work.shared_bytes;
  } else if (work.kind == GpuWork::copy) {
    fill(record.copy);
    record.copy.copyKind = static_cast<uint8_t>(work.copy_kind);
    record.copy.bytes = work.bytes;
    record.copy.count = work.copies;
    const bool to_host = work.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    (to_host ? record.copy.srcKind : record.copy.dstKind) = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  } else if (work.kind == GpuWork::peer_copy) {
    fill(record.peer_copy);
    record.peer_copy.copyKind = static_cast<uint8_t>(work.copy_kind);
    record.peer_copy.bytes = work.bytes;
    record.peer_copy.srcKind = record.peer_copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    record.peer_copy.srcDeviceId = work.from.device;
    record.peer_copy.srcContextId = work.from.context;
    record.peer_copy.dstDeviceId = work.to.device;
    record.peer_copy.dstContextId = work.to.context;
  } else if (work.kind == GpuWork::paging) {
    fill_times(record.paging);
    record.paging.counterKind = static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(work.copy_kind);
    record.paging.value = work.bytes;
    record.paging.address = work.address;
    record.paging.srcId = work.from.device;
    record.paging.dstId = work.to.device;
    record.paging.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE;
  } else if (work.kind == GpuWork::memset) {
    fill(record.memset);
    record.memset.bytes = work.bytes;
  } else {
    fill(record.graph);
  }
  return record;
}

}  // namespace doubles
