#include "format/writer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/clock.hpp"

namespace cutrace {
namespace {

// Each thread that writes takes one, however little it has to say.
constexpr size_t chunks_of_short_run = 6;

uint64_t usable_capacity(uint64_t capacity) {
  return std::clamp(capacity, min_capture_bytes, max_capture_bytes) / chunk_bytes * chunk_bytes;
}

}  // namespace

CaptureWriter::CaptureWriter(const std::string& folder, const std::string& stem, uint64_t capacity)
    : file_(folder, stem, usable_capacity(capacity)),
      table_limit_(std::min(usable_capacity(capacity) / 2, max_table_bytes)),
      max_chunks_((usable_capacity(capacity) - table_limit_) / chunk_bytes) {
  FileHeader& file = header();
  start_clock(file);
  file.version = format_version;
  file.control.stamp = stamp_ = file.start_unix_ns ^ read_cycles() << 32;
  file.first_block = header_bytes;
  file.capacity = usable_capacity(capacity);
  file.used = header_bytes;
  if (file_.locked()) set_flag(flag_locked);
  std::memcpy(file.magic, capture_magic, sizeof capture_magic);
}

void CaptureWriter::start_clock(FileHeader& header) {
  store(header.start_ns, now_ns());
  store(header.start_unix_ns, read_clock_ns(CLOCK_REALTIME));
}

void CaptureWriter::give_up_file() {
  if (!is_own_file()) {
    file_.lose();
    store(header().control.stamp, stamp_);
  }
  file_.warn_of_fault();
}

bool CaptureWriter::reserve(uint64_t bytes, uint64_t spare) {
  check_file();
  const bool was_on_disk = file_.on_disk();
  const bool reserved = file_.reserve(bytes, spare);
  if (was_on_disk && !file_.on_disk()) set_flag(flag_file_short);
  return reserved;
}

void CaptureWriter::prepare_pages() {
  constexpr uint64_t most_ahead = uint64_t{2} << 20;
  uint64_t from = 0, bytes = 0;
  {
    const std::lock_guard lock(mutex_);
    from = used_;
    const uint64_t grown = (chunks_ - std::exchange(chunks_at_preparing_, chunks_)) * chunk_bytes;
    // What is never used stays in the file, so a burst must not get more than a share of it.
    bytes = std::min({2 * grown, from / 4, most_ahead, (max_chunks_ - chunks_) * chunk_bytes});
    if (chunks_ < chunks_of_short_run || bytes == 0 || !file_.on_disk() || !reserve(from, bytes))
      return;
  }
  populate(file_.data() + from, bytes);
}

void* CaptureWriter::begin_block(BlockType type, size_t size) {
  const uint64_t offset = used_;
  open_bytes_ = size;
  if (!reserve(offset + size)) return nullptr;
  auto* block = reinterpret_cast<BlockHeader*>(file_.data() + offset);
  *block = {type, every_account, static_cast<uint32_t>(size)};
  return block;
}

void* CaptureWriter::begin_table_block(BlockType type, size_t size, Need need) {
  size = (size + block_alignment - 1) / block_alignment * block_alignment;
  constexpr uint64_t thirty_seconds[] = {8, 16, 24, 31, 32};
  if (table_bytes_ + size > table_limit_ / 32 * thirty_seconds[static_cast<size_t>(need)]) {
    return nullptr;
  }
  void* block = begin_block(type, size);
  if (block != nullptr) table_bytes_ += size;
  return block;
}

ChunkBlock* CaptureWriter::append_chunk() {
  const std::lock_guard lock(mutex_);
  if (chunks_ >= useful_chunks()) return nullptr;
  auto* chunk = static_cast<ChunkBlock*>(begin_block(ChunkBlock::type, chunk_bytes));
  if (chunk == nullptr) return nullptr;
  chunk->owned = 1;
  ++chunks_;
  end_block();
  return chunk;
}

Ref CaptureWriter::intern(std::string_view text, Need need) {
  const Ref ref = intern_if_room(text, need);
  if (ref == 0 && !text.empty()) count_lost_entry();
  return ref;
}

Ref CaptureWriter::intern_if_room(std::string_view text, Need need) {
  if (text.empty()) return 0;
  text = text.substr(0, max_string_bytes);
  const std::lock_guard lock(mutex_);
  if (const auto found = strings_.find(text); found != strings_.end()) return found->second;
  const auto fill = [&](StringBlock& block) {
    block.length = text.size();
    std::memcpy(&block + 1, text.data(), text.size());
  };
  const StringBlock* block = append_locked<StringBlock>(need, fill, text.size());
  if (block == nullptr) return 0;
  strings_.emplace(bytes_after(*block, text.size()), ref_of(block));
  return ref_of(block);
}

}  // namespace cutrace
