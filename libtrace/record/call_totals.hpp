#pragma once

#include <atomic>
#include <bitset>
#include <map>
#include <mutex>

#include "calls/call_table.hpp"
#include "format/account.hpp"

namespace cutrace {

// Gives each call its one CallBlock. Safe from any thread.
class CallNames {
 public:
  explicit CallNames(CaptureWriter& writer) : writer_(writer) {}

  // False when there is no room.
  bool declare(const CallType& type);
  Category category_of(CallId call) const { return categories_[call % max_calls]; }

 private:
  CaptureWriter& writer_;
  std::mutex mutex_;
  std::bitset<max_calls> declared_;
  std::array<std::atomic<Category>, max_calls> categories_{};
};

// What the threads share of one account's totals of calls.
class CallTotals {
 public:
  CallTotals(Account& of, CallNames& names) : account(of), names_(names) {}

  // Both are null when there is no room. Write a shared block under `shared_stats_mutex`.
  CallStatsBlock* own_stats(const CallType& type) { return append_stats(type, Need::optional); }
  CallStatsBlock* shared_stats(const CallType& type);

  void count_error(const CallType& type, int code);

  // Whether CUPTI's records are going to this account now.
  bool has_gpu_records() const { return gets_gpu_records.load(std::memory_order_relaxed); }

  Account& account;
  std::atomic<bool> gets_gpu_records{false};
  std::atomic<size_t> sites_made{0}, placeless_sites_made{0};
  std::atomic<uint32_t> live_cells_made{0};
  std::mutex shared_stats_mutex;

 private:
  CallStatsBlock* append_stats(const CallType& type, Need need);

  CallNames& names_;
  std::mutex mutex_;
  std::map<CallId, CallStatsBlock*> shared_stats_;
  std::map<std::pair<CallId, int>, ErrorCountBlock*> errors_;
};

}  // namespace cutrace
