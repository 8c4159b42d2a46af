#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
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

  explicit Ledger(Account& run) : run_log_(run) {}

  // From now on, an attach's account has the new allocations too.
  void begin_attach(Account& account);
  void end_attach() { is_attached_ = false; }

  // Returns it with its sites, as does create_physical.
  Allocation add(uint64_t address, Allocation allocation, const Origin& origin);
  Removed remove(uint64_t address, uint64_t time_ns);
  void put_back(uint64_t address, const Removed& removed);
  void drop_context(uint64_t context);

  // A pool that was never named here, such as a device's default one, holds device memory.
  void set_pool(uint64_t pool, MemoryKind kind);
  void forget_pool(uint64_t pool);
  MemoryKind pool_kind(uint64_t pool);

  // Memory from cuMemCreate lives until its last handle is released and its last mapping is gone.
  Allocation create_physical(uint64_t handle, Allocation allocation, const Origin& origin);
  void retain_physical(uint64_t handle, uint64_t address);
  Removed release_physical(uint64_t handle);
  void put_back_physical(uint64_t handle, const Removed& removed);
  void map(uint64_t address, uint64_t handle);
  void unmap(uint64_t address, uint64_t bytes);

  std::vector<ManagedSpan> take_managed();
  // The device memory on one GPU, by stack.
  std::vector<MemoryHolder> holders_on(DeviceId device);

 private:
  struct Physical {
    Allocation allocation;
    uint64_t references = 0;
  };

  template <typename Step>
  void in_logs(Step step) {
    step(run_log_);
    if (is_attached_) [[unlikely]] {
      in_attach_log(step);
    }
  }
  template <typename Step>
  [[gnu::noinline]] void in_attach_log(Step step) {
    step(*attach_log_);
  }
  void make_spare();
  void make(Allocation& allocation, uint64_t address, const Origin& origin);
  void enter(Allocation& allocation, uint64_t address, uint64_t time_ns);
  void leave(const Allocation& allocation, uint64_t time_ns);
  void insert(uint64_t address, const Allocation& allocation, uint64_t time_ns);
  void reference(uint64_t physical, const Allocation& allocation);
  void unreference(uint64_t physical);

  using Allocations = std::unordered_map<uint64_t, Allocation>;

  std::mutex mutex_;
  std::atomic<bool> is_attached_{false};
  Allocations::node_type spare_;  // the last free's, which saves the next allocation a malloc
  Allocations allocations_;
  AllocationLog run_log_;
  std::optional<AllocationLog> attach_log_;
  std::unordered_map<uint64_t, MemoryKind> pools_;
  // Keyed by a number of our own, since the driver reuses a handle while its mappings live on.
  std::unordered_map<uint64_t, Physical> physicals_;
  std::unordered_multimap<uint64_t, uint64_t> handles_;
  std::map<uint64_t, uint64_t> mappings_;
  uint64_t last_physical_ = 0;
};

}  // namespace cutrace
