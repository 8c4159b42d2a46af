#include "format/event_ring.hpp"

namespace cutrace {

ChunkBlock* EventRing::acquire(uint32_t tid, AccountId account) {
  ChunkBlock* chunk = full_.load(std::memory_order_relaxed) ? nullptr : grow();
  if (chunk == nullptr) chunk = reuse();
  if (chunk == nullptr) return nullptr;
  publish(chunk->header.account, account);
  publish(chunk->tid, tid);
  publish(chunk->sequence, ++sequence_);
  return chunk;
}

ChunkBlock* EventRing::grow() {
  ChunkBlock* chunk = writer_.append_chunk();
  if (chunk == nullptr) {
    full_ = true;
  } else {
    chunks_[size_++] = chunk;
    populate(chunk, chunk_bytes);
  }
  return chunk;
}

void EventRing::give_back(ChunkBlock& chunk, uint64_t until_ns) {
  publish(chunk.until_ns, until_ns);
  publish(chunk.owned, 0);
  const std::lock_guard lock(mutex_);
  left_[given_back_++ % left_.size()] = &chunk;
}

ChunkBlock* EventRing::reuse() {
  const std::lock_guard lock(mutex_);
  const size_t useful = writer_.useful_chunks();
  const ChunkBlock* first_useless = useful < size() ? chunk(useful) : nullptr;
  while (taken_ < given_back_) {
    ChunkBlock* chunk = left_[taken_++ % left_.size()];
    if (first_useless != nullptr && chunk >= first_useless) continue;
    publish(chunk->owned, 1);
    // Every later store is a release, so a reader that sees one of them also sees this.
    publish(chunk->sequence, 0);
    // An attach's events have been copied to its file by now, or counted there as lost.
    if (load(chunk->header.account) == whole_run) {
      add_shared(writer_.header().losses.events_overwritten, chunk->events);
      lost_until_ns_ = std::max(lost_until_ns_, chunk->until_ns);
    }
    publish(chunk->until_ns, 0);
    publish(chunk->lost_until_ns, lost_until_ns_);
    publish(chunk->earlier_events, chunk->earlier_events + chunk->events);
    publish(chunk->events, 0);
    publish(chunk->committed, 0);
    return chunk;
  }
  return nullptr;
}

bool EventWriter::next_chunk() {
  leave_chunk();
  // With more threads than chunks, a search per event would cost more than the events are worth.
  chunk_ = until_retry_ == 0 ? ring_.acquire(tid_, account_.id()) : nullptr;
  if (chunk_ == nullptr) {
    until_retry_ = until_retry_ == 0 ? 256 : until_retry_ - 1;
    add_shared(account_.losses().events_unwritten, 1);
    return false;
  }
  used_ = 0;
  return true;
}

EventTail::EventTail(const EventRing& ring, AccountId account)
    : ring_(ring), account_(account), cursors_(ring.size()) {
  for (size_t i = 0; i < cursors_.size(); ++i) {
    const ChunkBlock* chunk = ring.chunk(i);
    if (chunk == nullptr) continue;
    Cursor& cursor = cursors_[i];
    cursor.is_own = load(chunk->header.account) == account;
    cursor.events = load(chunk->earlier_events) + (cursor.is_own ? 0 : load(chunk->events));
  }
}

bool EventTail::copy_news(size_t index, uint64_t& missed) {
  const ChunkBlock* chunk = ring_.chunk(index);
  if (chunk == nullptr) return false;
  Cursor cursor = cursors_[index];
  const bool was_own = cursor.is_own;
  const uint64_t sequence = load(chunk->sequence);
  if (sequence != cursor.sequence) {
    cursor = {sequence, 0, load(chunk->earlier_events), load(chunk->tid),
              load(chunk->header.account) == account_};
  }
  const uint64_t lost = cursor.events - std::min(cursor.events, cursors_[index].events);
  const uint64_t committed = std::min<uint64_t>(load(chunk->committed), ChunkBlock::capacity);
  if (sequence == 0 || committed <= cursor.offset) return false;
  if (cursor.is_own) {
    copy_.resize((committed - cursor.offset) / 8);
    load_words(copy_.data(), chunk->words + cursor.offset / 8, committed - cursor.offset);
  } else {
    cursor.events = load(chunk->earlier_events) + load(chunk->events);
  }
  if (load(chunk->sequence) != sequence) return false;
  // With more than a chunk holds, it was reused meanwhile, and perhaps by this account.
  if (was_own || lost > ChunkBlock::capacity / sizeof(RangeEvent)) missed += lost;
  cursor.offset = committed;
  cursors_[index] = cursor;
  return cursor.is_own;
}

}  // namespace cutrace
