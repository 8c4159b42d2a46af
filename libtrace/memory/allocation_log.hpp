#pragma once

#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "format/site_layout.hpp"
#include "format/writer.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// The call that made an allocation.
struct Origin {
  Ref stack = 0, range = 0;
  CallId call = 0;
  bool pooled = false;
  uint64_t time_ns = 0;
};

struct Allocation {
  MemoryKind kind = MemoryKind::device;
  uint64_t bytes = 0;
  uint64_t context = 0;  // destroying it frees the allocation; 0 for pools and cuMemCreate

  // Set by the log.
  uint64_t made_ns = 0;
  Ref site = 0;
  AllocationEntry* entry = nullptr;
};

struct ManagedSpan {
  uint64_t address = 0, bytes = 0, made_ns = 0;
  Ref site = 0;
};

// Keeps the capture's account of live allocations: totals and their course, by kind and by site,
// and a list. For the ledger, under its lock.
class AllocationLog {
 public:
  explicit AllocationLog(CaptureWriter& writer) : writer_(writer) {}

  // Counts a new allocation, which is not live until it enters.
  void make(Allocation& allocation, uint64_t address, const Origin& origin);
  void enter(Allocation& allocation, uint64_t address, uint64_t time_ns);
  void leave(const Allocation& allocation, uint64_t time_ns);

  // The managed allocations since the last call. None are kept before the first.
  std::vector<ManagedSpan> take_managed() {
    keeps_managed_ = true;
    return std::exchange(managed_, {});
  }

 private:
  struct Site {
    AllocationSiteBlock* block = nullptr;
    std::array<uint64_t, 8> sizes{};
    size_t next_size = 0;
  };

  Site* site_for(MemoryKind kind, const Origin& origin);
  AllocationEntry* free_entry();
  void change(const Allocation& allocation, bool enters, uint64_t time_ns);

  CaptureWriter& writer_;
  FlatMap<Site*> by_stack_;
  std::deque<Site> sites_;
  std::array<LiveSeriesBlock*, memory_kinds> series_{};
  std::vector<AllocationEntry*> free_entries_;
  size_t entries_ = 0;
  std::vector<ManagedSpan> managed_;
  bool keeps_managed_ = false;
};

}  // namespace cutrace
