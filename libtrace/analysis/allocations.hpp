// The ledger and the paging records, added up by the line that made the allocations.
#pragma once

#include "analysis/facts.hpp"
#include "analysis/live_memory.hpp"

namespace cutrace {

struct AllocationRow {
  const Location* location = nullptr;
  Where where;
  CallId call = 0;
  MemoryKind kind = MemoryKind::device;
  uint64_t allocations = 0, live = 0, live_bytes = 0;
  std::vector<uint64_t> ages_ns;  // of the live ones that are listed, youngest first
  std::vector<const AllocationSiteBlock*> sites;

  // The most that its sites held between two moments.
  LivePoint peak(uint64_t from_ns, uint64_t to_ns) const;
};

// By line and kind, most live bytes first.
std::vector<AllocationRow> allocation_rows(const Facts& facts);

inline std::vector<LiveSample> live_over_time(const Capture& capture, MemoryKind kind, size_t count,
                                              const Timeline* timeline = nullptr) {
  return LiveMemory(capture, timeline, count).of(kind);
}

struct PagingRow {
  const Location* location = nullptr;
  const AllocationSiteBlock* site = nullptr;  // null for memory that the ledger does not know
  DeviceId device = no_device;
  PagingFigures figures{};
  std::map<Ref, PagingFigures> by_work;  // 0 is outside kernels

  Where where() const { return site != nullptr ? Where{site->stack, site->range} : Where{}; }
  // The driver moves pages to the GPU while it handles a fault, so those two times overlap.
  uint64_t time_ns() const {
    return std::max(figures.fault_ns, figures.to_device_ns + figures.from_peer_ns) +
           figures.to_host_ns;
  }

  // Longest faulting first.
  std::vector<Ref> kernels() const;
};

// By line and GPU, longest first. An allocation is `touched` only on the first GPU that it moved
// to.
std::vector<PagingRow> paging_rows(const Facts& facts);

// By line alone.
std::vector<PagingRow> paging_rows_over_all_gpus(const Facts& facts);

}  // namespace cutrace
