#pragma once

#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "format/account.hpp"
#include "format/site_layout.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// The call that made an allocation.
struct Origin {
  StackRef stack = 0;
  Ref range = 0;
  CallId call = 0;
  bool pooled = false;
  uint64_t time_ns = 0;
  bool is_hooked = true;  // or else its free is seen only while CUPTI is on
};

// An allocation's place in one account.
struct Logged {
  AccountId account = every_account;  // which is none
  Ref site = 0;
  AllocationEntry* entry = nullptr;
};

struct Allocation {
  MemoryKind kind = MemoryKind::device;
  uint64_t bytes = 0;
  uint64_t context = 0;  // destroying it frees the allocation; 0 for pools and cuMemCreate
  DeviceId device = no_device;

  // Set by the ledger.
  uint64_t made_ns = 0;
  Logged in_run{}, in_attach{};
};

struct ManagedSpan {
  uint64_t address = 0, bytes = 0, made_ns = 0;
  Ref site = 0;
};

// Keeps one account's live allocations: totals and their course, by kind and by site,
// and a list. For the ledger, under its lock.
class AllocationLog {
 public:
  explicit AllocationLog(Account& account) : account_(account) {}

  // Its account has been opened anew.
  void restart();

  // Counts a new allocation, which is not live until it enters.
  void make(Allocation& allocation, uint64_t address, const Origin& origin);
  // These do nothing for one that it has not made.
  void enter(Allocation& allocation, uint64_t address, uint64_t time_ns);
  void leave(const Allocation& allocation, uint64_t time_ns);
  // A free of one that it has not made is counted, in an account that began late.
  void note_free(const Allocation& allocation) const;

  StackRef stack_of(const Allocation& allocation) const {
    const Ref site = place_of(allocation).site;
    return site != 0 ? account_.writer.at<AllocationSiteBlock>(site).stack : 0;
  }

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

  template <typename Any>
  auto place_of(Any& allocation) const -> decltype((allocation.in_run)) {
    return account_.is_whole_run() ? allocation.in_run : allocation.in_attach;
  }
  bool has(const Allocation& allocation) const {
    return place_of(allocation).account == account_.id();
  }
  Site* site_for(MemoryKind kind, const Origin& origin);
  Site* new_site(FlatMap<Site*>::Key key, MemoryKind kind, const Origin& origin);
  void add_series(size_t kind);
  void add_page();
  AllocationEntry* free_entry();
  void change(const Allocation& allocation, bool enters, uint64_t time_ns);

  Account& account_;
  FlatMap<Site*> by_stack_;
  std::array<LiveSeriesBlock*, memory_kinds> series_{};
  std::vector<AllocationEntry*> free_entries_;
  std::deque<Site> sites_;
  std::vector<AllocationPageBlock*> pages_;
  size_t entries_ = 0;
  std::vector<ManagedSpan> managed_;
  bool keeps_managed_ = false;
};

}  // namespace cutrace
