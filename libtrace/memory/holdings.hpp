#pragma once

#include <array>
#include <atomic>
#include <memory_resource>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "format/account.hpp"
#include "memory/allocation_log.hpp"

namespace cutrace {

// The live tensors in PyTorch's cache, and the live streams, events, graphs and modules, by the
// stack that made them. Safe from any thread.
class Holdings {
 public:
  struct Item {
    Held kind;
    DeviceId device = no_device;
    uint64_t handle = 0;   // or a tensor's address
    uint64_t bytes = 0;    // of a tensor
    uint64_t context = 0;  // destroying it ends a handle
  };

  explicit Holdings(Account& account) : account_(account) {}

  // Whether more of that kind have lately been live than ever before. While not, a leak is ruled
  // out, and a stack may be left untaken.
  bool is_growing(Held kind) const {
    return paces_[static_cast<size_t>(kind)].is_growing.load(std::memory_order_relaxed);
  }

  // For a tensor, `cache_bytes` is what its cache has taken from CUDA by then.
  void add(const Item& item, const Origin& origin, uint64_t cache_bytes = 0);
  void remove(const Item& item, uint64_t time_ns, uint64_t cache_bytes = 0);
  void drop_context(uint64_t context);

  std::vector<MemoryHolder> tensors_on(DeviceId device);
  uint64_t cache_bytes_on(DeviceId device);

 private:
  struct Live {
    HeldSiteBlock* site;
    uint64_t context;
  };

  struct Pace {
    uint64_t made = 0, live = 0, most = 0;
    uint64_t made_at_most = 0, growing_until = 0;
    std::atomic<bool> is_growing{true};

    void count_one_more();
  };

  HeldSiteBlock* site_for(const Item& item, StackRef stack);
  TensorCacheBlock* cache_on(DeviceId device);
  void count_tensor(HeldSiteBlock& site, const Item& item, bool enters, uint64_t time_ns,
                    uint64_t cache_bytes);
  void leave(Held kind, HeldSiteBlock& site, uint64_t bytes);

  Account& account_;
  std::mutex mutex_;
  std::array<Pace, held_kinds> paces_;
  std::pmr::unsynchronized_pool_resource pool_;  // so that a steady loop never calls malloc
  // A tensor with no stack is not among these. Its free says all that is needed.
  std::pmr::vector<std::pmr::unordered_map<uint64_t, Live>> live_{held_kinds, &pool_};
  FlatMap<HeldSiteBlock*> by_stack_;
  std::vector<HeldSiteBlock*> sites_;
  std::array<TensorCacheBlock*, no_device + 1> caches_{};
  bool has_room_ = true;
};

}  // namespace cutrace
