#pragma once

#include <atomic>
#include <bitset>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "format/event_ring.hpp"
#include "format/writer.hpp"
#include "memory/ledger.hpp"
#include "record/call_gate.hpp"
#include "record/launch_shapes.hpp"
#include "record/stream_captures.hpp"
#include "record/thread_recorder.hpp"
#include "record/work_names.hpp"

namespace cutrace {

struct RecorderOptions {
  std::string folder;  // absolute
  std::string program, command, host;
  uint64_t capacity = 0;
  Mode mode = Mode::light;
  WindowSettings window{};
  JobPlace job{};
  std::string job_id{};
  bool attached = false;  // a window of `cutrace attach`
};

// What the threads of one traced process share.
class Recorder {
 public:
  explicit Recorder(const RecorderOptions& options);

  ThreadRecorder& acquire_thread(uint32_t tid);
  void release_thread(ThreadRecorder& thread);
  // When the oldest call that is still open began, or UINT64_MAX.
  uint64_t oldest_open_call();
  bool any_other_thread_in_hook();
  // Newest first.
  std::vector<Launch> unsynced_launches();

  // Both are null when there is no room. Write a shared block under `shared_stats_mutex`.
  CallStatsBlock* own_stats(const CallType& type);
  CallStatsBlock* shared_stats(const CallType& type);

  void count_error(const CallType& type, int code);

  void add_device(int ordinal);

  void set_primary_context(int device, uint64_t context);
  uint64_t primary_context(int device);

  // Whether CUPTI is ours: its callbacks arrive and GPU work leaves records.
  bool collecting() const { return collecting_.load(std::memory_order_relaxed); }
  void start_collecting();
  void stop_collecting() { collecting_ = false; }
  void fall_back_to_light(std::string_view reason);

  // Whether the runtime's callback for this call has been turned off, or is about to be.
  bool is_left_to_hooks(const CallType& type) const {
    return type.id < 64 && (left_to_hooks_.load(std::memory_order_acquire) >> type.id & 1) != 0;
  }
  void leave_to_hooks(const CallType& type) { left_to_hooks_ |= uint64_t{1} << type.id; }

  void mark_exited();
  void set_exit_status(int status) const;

  // A window may have begun inside a stream capture.
  bool may_be_capturing() const { return open_stream_captures.any() || attached_; }

  // The program's threads outlive a window's capture, and touch it only while they hold one.
  class Use {
   public:
    explicit Use(Recorder& process) : process_(process) {
      ++process.users_;
      is_open_ = !process.closed_;
    }
    ~Use() { --process_.users_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    explicit operator bool() const { return is_open_; }

   private:
    Recorder& process_;
    bool is_open_;
  };
  // Gives back a window's file and addresses.
  void close();

  bool is_attached_window() const { return attached_; }
  bool has_request() const {
    return load(header().control.request) != load(header().control.answered);
  }

  FileHeader& header() const { return writer.header(); }
  Losses& losses() const { return writer.header().losses; }

  const uint32_t pid;
  CaptureWriter writer;
  EventRing ring;
  Ledger ledger;
  WorkNames works;
  LaunchShapes shapes;
  StackTable stacks;
  CaptureWindow window;
  CallGate gate;
  std::atomic<size_t> sites_made{0}, placeless_sites_made{0};
  std::atomic<uint32_t> live_cells_made{0};
  StreamCaptures open_stream_captures;
  std::mutex shared_stats_mutex;

 private:
  CallStatsBlock* append_stats(const CallType& type, Need need);

  const bool attached_;
  std::atomic<bool> collecting_{false}, closed_{false};
  std::atomic<int> users_{0};
  std::atomic<uint64_t> left_to_hooks_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<ThreadRecorder>> threads_;
  std::vector<ThreadRecorder*> idle_threads_;
  std::bitset<max_calls> declared_;
  std::map<CallId, CallStatsBlock*> shared_stats_;
  std::map<std::pair<CallId, int>, ErrorCountBlock*> errors_;
  std::set<int> devices_;
  std::map<int, uint64_t> primary_contexts_;
};

}  // namespace cutrace
