#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "capture/layout.hpp"
#include "capture/mapped_file.hpp"
#include "capture/name_budget.hpp"

namespace cutrace {

// How much of the table space a block may use, so that the less needed never crowd out the rest.
enum class Need {
  listing,    // the first quarter: totals stand in for it
  optional,   // the first half: there is a slower or coarser way without it
  detail,     // three quarters: without it a name or a breakdown is lost
  essential,  // all of it: without it a call would go uncounted
};

// Appends blocks to a capture. Safe from any thread.
class CaptureWriter {
 public:
  CaptureWriter(const std::string& folder, const std::string& stem, uint64_t capacity);

  FileHeader& header() const { return *reinterpret_cast<FileHeader*>(file_.data()); }

  // A zeroed block with `extra` bytes after it, passed to `fill` before a reader can see it.
  // Null when there is no room.
  template <typename Block, typename Fill>
  Block* append(Need need, Fill&& fill, size_t extra = 0) {
    const std::lock_guard lock(mutex_);
    return append_locked<Block>(need, fill, extra);
  }

  // Null once the ring has its full size.
  ChunkBlock* append_chunk();
  size_t max_chunks() const { return max_chunks_; }

  // Text past `max_string_bytes` is cut. 0 for empty text, or when there is no room.
  Ref intern(std::string_view text, Need need = Need::detail);

  // Spends from the name budget, of which a quarter is left for what every capture needs.
  bool afford_names(uint64_t cost) {
    return named_bytes_.fetch_add(cost) + cost <= name_budget / 4 * 3;
  }

  std::string_view text(Ref string) const {
    if (string == 0) return {};
    const auto& block = at<StringBlock>(string);
    return {reinterpret_cast<const char*>(&block + 1), block.length};
  }

  Ref ref_of(const void* block) const {
    const auto offset = static_cast<size_t>(static_cast<const std::byte*>(block) - file_.data());
    return static_cast<Ref>(offset / block_alignment);
  }

  template <typename Block>
  Block& at(Ref ref) const {
    return *reinterpret_cast<Block*>(file_.data() + size_t{ref} * block_alignment);
  }

  void set_flag(HeaderFlag flag) const { std::atomic_ref(header().flags).fetch_or(flag); }

  // Times count from now. Call it before anything is recorded.
  void start_clock() const;

  // The whole range, since blocks may be added while it is read. Only `used` bytes may be touched.
  std::span<const std::byte> bytes() const { return {file_.data(), header().capacity}; }

  // The file's path, or "" if there is no file, or it is no longer there.
  std::string checked_path();

  // Lets go of the file. It takes no lock: in a forked child, the holder may no longer exist.
  void disown() { file_.disown(); }

 private:
  template <typename Block, typename Fill>
  Block* append_locked(Need need, Fill&& fill, size_t extra) {
    auto* block = static_cast<Block*>(begin_table_block(Block::type, sizeof(Block) + extra, need));
    if (block != nullptr) {
      fill(*block);
      publish(header().used, header().used + block->header.size);
    }
    return block;
  }

  void* begin_table_block(BlockType type, size_t size, Need need);
  void* begin_block(BlockType type, size_t size);

  std::mutex mutex_;
  MappedFile file_;
  uint64_t table_limit_;
  uint64_t table_bytes_ = header_bytes;
  size_t max_chunks_;
  size_t chunks_ = 0;
  std::atomic<uint64_t> named_bytes_{0};
  std::unordered_map<std::string_view, Ref> strings_;  // the keys point into the capture
};

}  // namespace cutrace
