#pragma once

#include <map>
#include <span>

#include "budget/thread_history.hpp"

namespace cutrace {

// The threads that have fed one device, the latest first.
class Feeders {
 public:
  void fed(uint32_t tid);
  uint32_t latest() const { return tids_.empty() ? 0 : tids_.front(); }
  bool has(uint32_t tid) const { return std::ranges::count(tids_, tid) > 0; }
  const std::vector<uint32_t>& all() const { return tids_; }
  // Those that have fed it since this one did.
  std::span<const uint32_t> since(uint32_t tid) const {
    return {tids_.begin(), std::ranges::find(tids_, tid)};
  }

 private:
  std::vector<uint32_t> tids_;
};

// Says what the program was doing while a GPU waited for one of its threads.
class IdleBlame {
 public:
  ThreadHistory& thread(uint32_t tid) { return threads_[tid]; }
  void add(const SampleEvent& sample);
  size_t size() const;
  // When the first of the threads has ended that many more calls, or UINT64_MAX.
  uint64_t after_calls(uint64_t time_ns, size_t count) const;

  // Call it after adding, and before `explain`.
  void put_in_order();
  // Covers that time exactly and in order. The result lasts until the next call.
  std::span<const Doing> explain(uint32_t submitter, const Feeders& feeders, uint64_t from_ns,
                                 uint64_t to_ns);
  // Whether the moment before that would get the same blame, whichever of them ended the gap.
  bool is_clear(const Feeders& feeders, uint64_t time_ns);
  void forget_before(uint64_t time_ns);

  HostFacts facts;

 private:
  void explain_thread(uint32_t tid, uint64_t from_ns, uint64_t to_ns, std::vector<Doing>& into);
  void explain_compilers_worker(const Doing& own);
  void explain_parked(const Doing& parked, std::span<const uint32_t> others, bool main_feeds);

  std::map<uint32_t, ThreadHistory> threads_;
  uint32_t main_thread_ = 0;
  uint64_t compiled_until_ns_ = 0;  // by that thread
  std::vector<Doing> own_, blamed_;
};

}  // namespace cutrace
