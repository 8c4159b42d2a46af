#pragma once

#include <array>
#include <atomic>
#include <mutex>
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

  // In `light`, a smaller tensor gets its stack only while the number of tensors grows.
  static constexpr uint64_t large_tensor_bytes = 1 << 20;

  explicit Holdings(Account& account) : account_(account) {}

  // Whether more of that kind have lately been live than ever before. While not, a leak is ruled
  // out, and a stack may be left untaken.
  bool is_growing(Held kind) const {
    return paces_[static_cast<size_t>(kind)].is_growing.load(std::memory_order_relaxed);
  }

  // For a tensor, `cache_bytes` is what its cache has taken from CUDA by then.
  void add(const Item& item, const Origin& origin, uint64_t cache_bytes = 0);
  // For one that goes without a stack. It only counts in the totals.
  void add_passing_tensor(const Item& item, uint64_t cache_bytes);
  void remove_tensor(const Item& item, uint64_t cache_bytes);
  void remove_handle(Held kind, uint64_t handle);
  void drop_context(uint64_t context);

  std::vector<MemoryHolder> tensors_on(DeviceId device);
  uint64_t cache_bytes_on(DeviceId device);

 private:
  struct Live {
    HeldSiteBlock* site = nullptr;
    uint64_t context = 0;

    explicit operator bool() const { return site != nullptr; }
  };

  struct Cache {
    TensorCacheBlock* block = nullptr;
    HeldSiteBlock* stackless = nullptr;
  };

  struct Pace {
    uint64_t made = 0, live = 0, most = 0;
    uint64_t made_at_most = 0, growing_until = 0;
    std::atomic<bool> is_growing{true};

    void count_one_more();
  };

  HeldSiteBlock* site_for(const Item& item, StackRef stack);
  HeldSiteBlock* new_site(const Item& item, StackRef stack);
  HeldSiteBlock* stackless_site(const Item& tensor);
  TensorCacheBlock* cache_on(DeviceId device);
  uint64_t time_of(const Item& tensor, uint64_t cache_bytes);
  void count_tensor(HeldSiteBlock& site, const Item& item, bool enters, uint64_t time_ns,
                    uint64_t cache_bytes);
  void leave(Held kind, HeldSiteBlock& site, uint64_t bytes);

  Account& account_;
  std::mutex mutex_;
  uint64_t tensor_ns_ = 0;  // the last time that was read for one
  uint32_t until_clock_ = 0;
  std::array<Pace, held_kinds> paces_;
  // A tensor with no stack is not among these. Its free says all that is needed.
  std::array<FlatMap<Live>, held_kinds> live_;
  std::array<Cache, no_device + 1> caches_{};
  FlatMap<HeldSiteBlock*> by_stack_;
  std::vector<HeldSiteBlock*> sites_;
  bool has_room_ = true;
};

}  // namespace cutrace
