#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "format/mapped_file.hpp"
#include "format/name_budget.hpp"
#include "format/records.hpp"

namespace cutrace {

// How much of the table space a block may use, so that the less needed never crowd out the rest.
enum class Need {
  listing,    // the first quarter: totals stand in for it
  optional,   // the first half: there is a slower or coarser way without it
  detail,     // three quarters: without it a name or a breakdown is lost
  essential,  // all but a thirty-second: without it a call would go uncounted
  waits,      // all of it: without it a wait would go unseen
};

// Appends blocks to a capture. Safe from any thread.
//
// Anyone may empty or overwrite the file at any moment. So no size, index or reference that is read
// back from it is used unchecked.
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

  // The same for a block of another capture, which keeps the reference that it has there.
  template <typename Fill>
  BlockHeader* append_as(Ref ref, const BlockHeader& like, Need need, Fill&& fill) {
    const std::lock_guard lock(mutex_);
    if (used_ / block_alignment + renumbered_by_ != ref) {
      const auto name_it = [&](RenumberBlock& block) { block.next = ref; };
      if (append_locked<RenumberBlock>(need, name_it, 0) == nullptr) return nullptr;
      renumbered_by_ = ref - used_ / block_alignment;
    }
    auto* block = static_cast<BlockHeader*>(begin_table_block(like.type, like.size, need));
    if (block != nullptr) {
      fill(*block);
      end_block();
    }
    return block;
  }

  // Null once the ring has its full size.
  ChunkBlock* append_chunk();
  // For the collector, now and then. It gets the file's next pages ready, as far as the ring has
  // lately grown, since that is a third of what a call would cost its own thread.
  void prepare_pages();
  size_t max_chunks() const { return max_chunks_; }
  // Events that reach no file serve only to attribute waits, and a short ring does for that.
  size_t useful_chunks() const {
    return file_.on_disk() ? max_chunks_ : std::min<size_t>(max_chunks_, 128);
  }

  // Call it before each stretch of recording. It notices a file that has failed.
  void check_file() {
    if (!is_own_file() || file_.owes_warning()) [[unlikely]] {
      give_up_file();
    }
  }
  bool is_own_file() const { return load(header().control.stamp) == stamp_; }
  // Whether all that had been recorded is gone.
  bool is_lost() const { return file_.is_lost(); }

  // Text past `max_string_bytes` is cut. 0 for empty text, or when there is no room.
  Ref intern(std::string_view text, Need need = Need::detail);
  // The same for text whose lack is no loss.
  Ref intern_if_room(std::string_view text, Need need);

  // For a name or the like, which every open account then lacks.
  void count_lost_entry() const {
    add_shared(header().losses.table_entries, 1);
    if (Losses* losses = attach_losses) add_shared(losses->table_entries, 1);
  }
  std::atomic<Losses*> attach_losses{nullptr};  // while one is open

  // Spends from the name budget, of which a quarter is left for what every capture needs.
  bool afford_names(uint64_t cost) {
    return named_bytes_.fetch_add(cost) + cost <= name_budget / 4 * 3;
  }

  std::string_view text(Ref string) const {
    if (string == 0) return {};
    const auto& block = at<StringBlock>(string);
    return bytes_after(block, std::min<uint64_t>(load(block.length), max_string_bytes));
  }

  template <typename Block>
  std::string_view bytes_after(const Block& block, size_t bytes) const {
    const size_t offset = size_t{ref_of(&block)} * block_alignment + sizeof block;
    return {reinterpret_cast<const char*>(&block + 1), std::min<size_t>(bytes, used_ - offset)};
  }

  Ref ref_of(const void* block) const {
    const auto offset = static_cast<size_t>(static_cast<const std::byte*>(block) - file_.data());
    return static_cast<Ref>(offset / block_alignment);
  }

  // A reference that is out of range comes from a ruined file, whose header will do as well.
  template <typename Block>
  Block& at(Ref ref) const {
    static_assert(sizeof(Block) <= header_bytes);
    const size_t offset = size_t{ref} * block_alignment;
    return *reinterpret_cast<Block*>(file_.data() + (offset + sizeof(Block) <= used_ ? offset : 0));
  }

  void set_flag(HeaderFlag flag) const { std::atomic_ref(header().flags).fetch_or(flag); }

  // Times count from now. Call it before anything is recorded.
  static void start_clock(FileHeader& header);

  // All that is reserved, since blocks may be added while it is read.
  std::span<const std::byte> bytes() const { return {file_.data(), file_.usable()}; }

  // Of them, those that hold finished blocks.
  uint64_t used() const { return used_; }

  // Where the file is now, or "" if there is none any more.
  std::string checked_path() { return file_.present_path(); }

  // Lets go of the file. It takes no lock: in a forked child, the holder may no longer exist.
  void disown() { file_.disown(); }

  // Gives the addresses back too. Nothing may use the capture after this.
  void close() { file_.unmap(); }

 private:
  template <typename Block, typename Fill>
  Block* append_locked(Need need, Fill&& fill, size_t extra) {
    auto* block = static_cast<Block*>(begin_table_block(Block::type, sizeof(Block) + extra, need));
    if (block != nullptr) {
      fill(*block);
      end_block();
    }
    return block;
  }

  void* begin_table_block(BlockType type, size_t size, Need need);
  bool reserve(uint64_t bytes, uint64_t spare = 0);
  void* begin_block(BlockType type, size_t size);
  void end_block() { publish(header().used, used_ += open_bytes_); }
  [[gnu::cold]] void give_up_file();

  uint64_t stamp_ = 0;
  MappedFile file_;
  std::mutex mutex_;
  std::atomic<uint64_t> used_{header_bytes};
  uint64_t open_bytes_ = 0;  // of the block being filled in
  uint64_t renumbered_by_ = 0;
  uint64_t table_limit_;
  uint64_t table_bytes_ = header_bytes;
  size_t max_chunks_;
  size_t chunks_ = 0, chunks_at_preparing_ = 0;
  std::atomic<uint64_t> named_bytes_{0};
  std::unordered_map<std::string_view, Ref> strings_;  // the keys point into the capture
};

}  // namespace cutrace
