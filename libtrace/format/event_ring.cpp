#include "format/event_ring.hpp"

namespace cutrace {

ChunkBlock* EventRing::acquire(uint32_t tid) {
  ChunkBlock* chunk = full_.load(std::memory_order_relaxed) ? nullptr : grow();
  if (chunk == nullptr) chunk = reuse();
  if (chunk == nullptr) return nullptr;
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

ChunkBlock* EventRing::reuse() {
  const size_t count = std::min(size(), writer_.useful_chunks());
  for (size_t tries = 0; tries < count; ++tries) {
    ChunkBlock* chunk = chunks_[next_victim_++ % count];
    uint32_t unowned = 0;
    if (chunk == nullptr || !std::atomic_ref(chunk->owned).compare_exchange_strong(unowned, 1)) {
      continue;
    }
    // Every later store is a release, so a reader that sees one of them also sees this.
    publish(chunk->sequence, 0);
    add_shared(losses().events_overwritten, chunk->events);
    publish(chunk->earlier_events, chunk->earlier_events + chunk->events);
    publish(chunk->events, 0);
    publish(chunk->committed, 0);
    return chunk;
  }
  return nullptr;
}

bool EventWriter::next_chunk() {
  if (chunk_ != nullptr) publish(chunk_->owned, 0);
  // With more threads than chunks, a search per event would cost more than the events are worth.
  chunk_ = until_retry_ == 0 ? ring_.acquire(tid_) : nullptr;
  if (chunk_ == nullptr) {
    until_retry_ = until_retry_ == 0 ? 256 : until_retry_ - 1;
    used_ = ChunkBlock::capacity;
    add_shared(ring_.losses().events_unwritten, 1);
    return false;
  }
  used_ = 0;
  return true;
}

uint64_t EventTail::poll(const EventVisitor& visitor) {
  uint64_t missed = 0;
  cursors_.resize(ring_.size());
  for (size_t i = 0; i < cursors_.size(); ++i) {
    const ChunkBlock* chunk = ring_.chunk(i);
    if (chunk == nullptr) continue;
    Cursor cursor = cursors_[i];
    const uint64_t sequence = load(chunk->sequence);
    if (sequence != cursor.sequence) {
      cursor = {sequence, 0, load(chunk->earlier_events), load(chunk->tid)};
    }
    const uint64_t committed = std::min<uint64_t>(load(chunk->committed), ChunkBlock::capacity);
    if (sequence == 0 || committed <= cursor.offset) continue;
    copy_.resize((committed - cursor.offset) / 8);
    load_words(copy_.data(), chunk->words + cursor.offset / 8, committed - cursor.offset);
    if (load(chunk->sequence) != sequence) continue;
    missed += cursor.events - cursors_[i].events;
    cursor.events += visit_events(copy_, cursor.tid, visitor);
    cursor.offset = committed;
    cursors_[i] = cursor;
  }
  return missed;
}

}  // namespace cutrace
