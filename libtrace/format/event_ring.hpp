#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "format/account.hpp"
#include "format/events.hpp"

namespace cutrace {

// Hands out chunks: new ones until the ring has its full size, then the one that was given back
// first. A slow writer's chunk, such as the sampler's, may have been begun long before that.
class EventRing {
 public:
  explicit EventRing(CaptureWriter& writer)
      : writer_(writer), chunks_(writer.max_chunks()), left_(chunks_.size()) {}

  // An empty chunk that the caller now owns, or null if every chunk has an owner.
  ChunkBlock* acquire(uint32_t tid, AccountId account);
  // `until_ns` is when the latest of its events began.
  void give_back(ChunkBlock& chunk, uint64_t until_ns);

  size_t size() const { return size_.load(std::memory_order_acquire); }
  const ChunkBlock* chunk(size_t index) const { return chunks_[index].load(); }  // may be null

 private:
  ChunkBlock* grow();
  ChunkBlock* reuse();

  CaptureWriter& writer_;
  std::vector<std::atomic<ChunkBlock*>> chunks_;
  std::atomic<size_t> size_{0};
  std::atomic<bool> full_{false};
  std::atomic<uint64_t> sequence_{0};

  std::mutex mutex_;               // for the rest
  std::vector<ChunkBlock*> left_;  // a circular queue of those with no owner
  uint64_t given_back_ = 0, taken_ = 0, lost_until_ns_ = 0;
};

// One thread's way into the ring.
class EventWriter {
 public:
  EventWriter(EventRing& ring, const Account& account) : ring_(ring), account_(account) {}

  // Gives its chunk back to the ring, as it must before its account is opened anew.
  void leave_chunk() {
    if (chunk_ != nullptr) ring_.give_back(*chunk_, std::exchange(until_ns_, 0));
    chunk_ = nullptr;
    used_ = ChunkBlock::capacity;
  }

  // The events that follow are this thread's.
  void set_thread(uint32_t tid) {
    tid_ = tid;
    if (chunk_ != nullptr) write(ThreadEvent{.tid = tid});
  }

  void write_call(const std::array<uint64_t, 4>& packed, Ref cell) {
    cell != 0 ? write(CallEvent::with_cell(packed, cell)) : write(packed);
  }
  void write(const CallEvent& call) { write_call(call.packed(), call.cell); }

  template <typename Event>
  void write(const Event& event) {
    if (used_ + sizeof event > ChunkBlock::capacity && !next_chunk()) [[unlikely]] {
      return;
    }
    if (chunk_ == nullptr) __builtin_unreachable();  // with none, `used_` leaves no room
    const auto words = std::bit_cast<std::array<uint64_t, sizeof event / 8>>(event);
    until_ns_ = std::max(until_ns_, start_of_event(words));
    publish_words(chunk_->words + used_ / 8, words);
    used_ += sizeof event;
    add(chunk_->events, 1);
    publish(chunk_->committed, used_);
  }

 private:
  [[gnu::cold]] bool next_chunk();

  EventRing& ring_;
  const Account& account_;
  ChunkBlock* chunk_ = nullptr;
  uint64_t used_ = ChunkBlock::capacity;
  uint64_t until_ns_ = 0;
  uint32_t tid_ = 0;
  uint32_t until_retry_ = 0;
};

// Follows one account's events from inside the process, while threads write them.
class EventTail {
 public:
  // What the ring has lost by now is not counted as missed.
  EventTail(const EventRing& ring, AccountId account);

  // Visits the events written since the last call. Returns how many were overwritten unseen, which
  // may include other accounts'.
  template <typename Visitor>
  uint64_t poll(Visitor&& visitor) {
    uint64_t missed = 0;
    cursors_.resize(ring_.size());
    for (size_t i = 0; i < cursors_.size(); ++i) {
      if (!copy_news(i, missed)) continue;
      cursors_[i].events += visit_events(copy_, cursors_[i].tid, visitor);
    }
    return missed;
  }

 private:
  struct Cursor {
    uint64_t sequence = 0;
    uint64_t offset = 0;
    uint64_t events = 0;  // over the chunk's whole life
    uint32_t tid = 0;
    bool is_own = true;
  };

  // False if that chunk has nothing new for the account.
  bool copy_news(size_t index, uint64_t& missed);

  const EventRing& ring_;
  const AccountId account_;
  std::vector<Cursor> cursors_;
  std::vector<uint64_t> copy_;
};

}  // namespace cutrace
