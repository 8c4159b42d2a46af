#pragma once

#include <atomic>
#include <vector>

#include "format/events.hpp"
#include "format/writer.hpp"

namespace cutrace {

// Hands out chunks: new ones until the ring has its full size, then, without a lock, the oldest.
class EventRing {
 public:
  explicit EventRing(CaptureWriter& writer) : writer_(writer), chunks_(writer.max_chunks()) {}

  // An empty chunk that the caller now owns, or null if every chunk has an owner.
  ChunkBlock* acquire(uint32_t tid);

  size_t size() const { return size_.load(std::memory_order_acquire); }
  const ChunkBlock* chunk(size_t index) const { return chunks_[index].load(); }  // may be null
  Losses& losses() const { return writer_.header().losses; }

 private:
  ChunkBlock* grow();
  ChunkBlock* reuse();

  CaptureWriter& writer_;
  std::vector<std::atomic<ChunkBlock*>> chunks_;
  std::atomic<size_t> size_{0};
  std::atomic<bool> full_{false};
  std::atomic<uint64_t> next_victim_{0};
  std::atomic<uint64_t> sequence_{0};
};

// One thread's way into the ring.
class EventWriter {
 public:
  explicit EventWriter(EventRing& ring) : ring_(ring) {}

  // The events that follow are this thread's.
  void set_thread(uint32_t tid) {
    tid_ = tid;
    if (chunk_ != nullptr) write(ThreadEvent{.tid = tid});
  }

  template <typename Event>
  void write(const Event& event) {
    if (used_ + sizeof event > ChunkBlock::capacity && !next_chunk()) [[unlikely]] {
      return;
    }
    publish_words(chunk_->words + used_ / 8, event);
    used_ += sizeof event;
    add(chunk_->events, 1);
    publish(chunk_->committed, used_);
  }

 private:
  [[gnu::cold]] bool next_chunk();

  EventRing& ring_;
  ChunkBlock* chunk_ = nullptr;
  uint64_t used_ = ChunkBlock::capacity;
  uint32_t tid_ = 0;
  uint32_t until_retry_ = 0;
};

// Follows the ring from inside the process while threads write to it.
class EventTail {
 public:
  explicit EventTail(const EventRing& ring) : ring_(ring) {}

  // Visits the events written since the last call. Returns how many were overwritten unseen.
  uint64_t poll(const EventVisitor& visitor);

 private:
  struct Cursor {
    uint64_t sequence = 0;
    uint64_t offset = 0;
    uint64_t events = 0;  // over the chunk's whole life
    uint32_t tid = 0;
  };

  const EventRing& ring_;
  std::vector<Cursor> cursors_;
  std::vector<uint64_t> copy_;
};

}  // namespace cutrace
