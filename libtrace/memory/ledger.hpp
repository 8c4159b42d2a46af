#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>

#include "memory/allocation_log.hpp"

namespace cutrace {

// The program's live allocations, by address and by handle.
//
// Another thread can be given an address as soon as the driver has freed it. So an allocation joins
// after its call returns, leaves before its free is called, and is put back if that fails.
class Ledger {
 public:
  // What left the ledger, in case it has to be put back.
  struct Removed {
    bool found = false;
    Allocation allocation;
    uint64_t physical = 0;
  };

  explicit Ledger(CaptureWriter& writer) : totals_(writer.header().memory), log_(writer) {}

  // Returns its AllocationSiteBlock, as does create_physical.
  Ref add(uint64_t address, Allocation allocation, const Origin& origin);
  Removed remove(uint64_t address, uint64_t time_ns);
  void put_back(uint64_t address, const Removed& removed);
  void drop_context(uint64_t context);

  // A pool that was never named here, such as a device's default one, holds device memory.
  void set_pool(uint64_t pool, MemoryKind kind);
  void forget_pool(uint64_t pool);
  MemoryKind pool_kind(uint64_t pool);

  // Memory from cuMemCreate lives until its last handle is released and its last mapping is gone.
  Ref create_physical(uint64_t handle, Allocation allocation, const Origin& origin);
  void retain_physical(uint64_t handle, uint64_t address);
  Removed release_physical(uint64_t handle);
  void put_back_physical(uint64_t handle, const Removed& removed);
  void map(uint64_t address, uint64_t handle);
  void unmap(uint64_t address, uint64_t bytes);

  std::vector<ManagedSpan> take_managed();

  uint64_t live(MemoryKind kind) const { return load(totals_[static_cast<size_t>(kind)].live); }

 private:
  struct Physical {
    Allocation allocation;
    uint64_t references = 0;
  };

  void insert(uint64_t address, const Allocation& allocation, uint64_t time_ns);
  void reference(uint64_t physical, const Allocation& allocation);
  void unreference(uint64_t physical);

  std::mutex mutex_;
  const MemoryTotals (&totals_)[memory_kinds];
  AllocationLog log_;
  std::unordered_map<uint64_t, Allocation> allocations_;
  std::unordered_map<uint64_t, MemoryKind> pools_;
  // Keyed by a number of our own, since the driver reuses a handle while its mappings live on.
  std::unordered_map<uint64_t, Physical> physicals_;
  std::unordered_multimap<uint64_t, uint64_t> handles_;
  std::map<uint64_t, uint64_t> mappings_;
  uint64_t last_physical_ = 0;
};

}  // namespace cutrace
