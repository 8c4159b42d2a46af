// The ledger and the paging records, added up by the line that made the allocations.
#pragma once

#include "analysis/live_memory.hpp"
#include "verdict/analysis.hpp"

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
std::vector<AllocationRow> allocation_rows(const Analysis& analysis);

inline std::vector<LiveSample> live_over_time(const Capture& capture, MemoryKind kind, size_t count,
                                              const Timeline* timeline = nullptr) {
  return LiveMemory(capture, timeline, count).of(kind);
}

struct PagingRow {
  const Location* location = nullptr;
  const AllocationSiteBlock* site = nullptr;  // null for memory that the ledger does not know
  PagingFigures figures{};
  std::map<Ref, PagingFigures> by_work;  // 0 is outside kernels

  Where where() const { return site != nullptr ? Where{site->stack, site->range} : Where{}; }
  // The driver moves pages to the GPU while it handles a fault, so those two times overlap.
  uint64_t time_ns() const {
    return std::max(figures.fault_ns, figures.to_device_ns + figures.from_peer_ns) +
           figures.to_host_ns;
  }

  // Each way, three times its size has moved, and each buffer changed direction five times. A small
  // buffer moves many times its size in one trip, since pages are larger than it.
  bool bounces() const {
    return site != nullptr && figures.touched > 0 && figures.turns / figures.touched >= 5 &&
           std::min(figures.to_device_bytes, figures.to_host_bytes) / 3 >= figures.touched_bytes;
  }

  // Longest faulting first.
  std::vector<Ref> kernels() const;
};

// By line, longest first.
std::vector<PagingRow> paging_rows(const Analysis& analysis);

// Why the capture has no paging records, or "" if it has.
std::string paging_problem(const Capture& capture);

}  // namespace cutrace
