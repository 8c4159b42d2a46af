#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "record/call_totals.hpp"

namespace cutrace {

struct Recorder;

// When CUPTI's callbacks arrive and GPU work leaves records, and which account they go to. Each
// such stretch is a span in the capture. One thread at a time may start one, and any may stop it.
class Coverage {
 public:
  explicit Coverage(Recorder& process) : process_(process) {}

  // An empty account for an attach. The attach before it must be over.
  Account& next_attach();

  void start_collecting(Account& account);
  void stop_collecting();
  void fall_back_to_light(Account& account, std::string_view reason);

  bool collecting() const { return collecting_.load(std::memory_order_relaxed); }
  // How many times it has started.
  uint32_t starts() const { return starts_.load(std::memory_order_relaxed); }
  // Null unless an attach is collecting.
  CallTotals* attach() const { return open_attach_.load(std::memory_order_acquire); }

  // Whether the runtime's callback for this call has been turned off, or is about to be.
  bool is_left_to_hooks(const CallType& type) const {
    return type.id < 64 && (left_to_hooks_.load(std::memory_order_acquire) >> type.id & 1) != 0;
  }
  void leave_to_hooks(const CallType& type) { left_to_hooks_ |= uint64_t{1} << type.id; }

  // The capture has the records of all GPU work from before then. The collector sets it.
  std::atomic<uint64_t> complete_until_ns{0};
  // When the program itself ended the stretch. From then on it only waits for the tracer.
  std::atomic<uint64_t> closed_ns{UINT64_MAX};

 private:
  struct Attach {
    Attach(CaptureWriter& writer, CallNames& names)
        : account(writer, header), totals(account, names) {}

    FileHeader header{};  // that its file will have
    Account account;
    CallTotals totals;
  };

  Recorder& process_;
  std::atomic<bool> collecting_{false};
  std::atomic<uint32_t> starts_{0};
  std::atomic<uint64_t> left_to_hooks_{0};
  std::atomic<CallTotals*> open_attach_{nullptr};
  std::atomic<SpanBlock*> span_{nullptr};
  std::unique_ptr<Attach> attach_;
};

}  // namespace cutrace
