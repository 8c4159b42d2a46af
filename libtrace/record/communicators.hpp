#pragma once

#include <deque>
#include <mutex>
#include <string_view>

#include "format/collective_layout.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

struct Recorder;
class ThreadRecorder;

// One rank of an NCCL communicator. Safe from any thread.
class Communicator {
 public:
  Communicator(Recorder& of, CommunicatorBlock& block)
      : process(of), block_(block), id_(block.id), rank_(block.rank), ranks_(block.ranks) {}

  // On the thread that calls NCCL. `bytes` is what this rank gives or gets.
  void called(ThreadRecorder& thread, Collective kind, uint64_t bytes);
  // On each side of the launch of a kernel, which may come on another thread.
  void before_launch(ThreadRecorder& thread);
  void after_launch(ThreadRecorder& thread);
  void end();

  Recorder& process;

 private:
  void count(const CollectiveCall& call, Ref range);
  void number(const CollectiveCall& call, uint32_t tid, uint64_t time_ns);
  bool is_to_be_timed(uint64_t number) const;

  std::mutex mutex_;
  CommunicatorBlock& block_;
  const uint64_t id_;
  const uint32_t rank_, ranks_;
  uint64_t called_ = 0, last_ns_ = 0, usual_gap_ns_ = 0;
  CollectiveEvent unlaunched_;
  FlatMap<CollectiveSiteBlock*> sites_;
};

class Communicators {
 public:
  explicit Communicators(Recorder& process) : process_(process) {}

  // It lasts as long as the process. Null when there is no room.
  Communicator* add(uint64_t id, std::string_view name, uint32_t rank, uint32_t ranks);

  std::atomic<size_t> sites_made{0};

 private:
  Recorder& process_;
  std::mutex mutex_;
  std::deque<Communicator> all_;
};

}  // namespace cutrace
