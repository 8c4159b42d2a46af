#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <vector>

#include "format/writer.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// One set of totals in a capture: the whole run's, or those of the latest attach. Each attach takes
// over the blocks of the one before, so a process can be attached to any number of times.
class Account {
 public:
  // The whole run's, whose header is the file's.
  explicit Account(CaptureWriter& of) : writer(of), header_(of.header()), id_(whole_run) {}
  // An attach's, which is of no use until it is opened.
  Account(CaptureWriter& of, FileHeader& header) : writer(of), header_(header), id_(first_attach) {}

  AccountId id() const { return id_.load(std::memory_order_relaxed); }
  bool is_whole_run() const { return id() == whole_run; }
  FileHeader& header() const { return header_; }
  Losses& losses() const { return header_.losses; }
  void set_flag(HeaderFlag flag) const { std::atomic_ref(header_.flags).fetch_or(flag); }
  void mark_ended(uint64_t end_ns) const {
    store(header_.end_ns, end_ns);
    set_flag(flag_exited);
  }

  // As CaptureWriter's. `fill` may set nothing past the block's first 128 bytes.
  template <typename Block, typename Fill>
  Block* append(Need need, Fill&& fill) {
    if (is_whole_run()) return append_own<Block>(need, fill);
    const std::lock_guard lock(mutex_);
    kept_.reserve(std::bit_ceil(kept_.size() + 1));
    return append_own<Block>(need, [&](Block& block) {
      fill(block);
      Kept& kept = kept_.emplace_back(Kept{&block.header, sizeof block, {}});
      std::memcpy(kept.start.data(), &block, std::min(sizeof block, sizeof kept.start));
    });
  }

  // For the collector thread: the block with this key, which is made if there is none. Null when
  // there is no room, which is counted.
  using Key = std::array<uint32_t, 3>;
  template <typename Block, typename Fill>
  Block* collected(const Key& key, Need need, Fill&& fill) {
    if (Block* known = find_collected<Block>(key)) return known;
    bool has_room = true;
    if constexpr (requires { Block::most; }) {
      has_room = made_[static_cast<size_t>(Block::type)]++ < Block::most;
    }
    Block* block = has_room ? append<Block>(need, fill) : nullptr;
    if (block != nullptr) {
      collected_.insert(key_of(Block::type, key), block);
    } else {
      add_shared(losses().table_entries, 1);
    }
    return block;
  }
  template <typename Block>
  Block* find_collected(const Key& key) const {
    return static_cast<Block*>(collected_.find(key_of(Block::type, key)));
  }

  // Begins the next attach: every block is as it was when it was made. Nothing may be writing them.
  void open_anew(const FileHeader& header);

  CaptureWriter& writer;

 private:
  struct Kept {
    BlockHeader* block;
    size_t bytes;
    std::array<uint64_t, 16> start;
  };

  static FlatMap<void*>::Key key_of(BlockType type, const Key& key) {
    return {static_cast<uint64_t>(type) << 32 | key[0], uint64_t{key[1]} << 32 | key[2]};
  }

  template <typename Block, typename Fill>
  Block* append_own(Need need, Fill&& fill) {
    return writer.append<Block>(need, [&](Block& block) {
      block.header.account = id();
      fill(block);
    });
  }

  FileHeader& header_;
  std::atomic<AccountId> id_;
  std::mutex mutex_;
  std::vector<Kept> kept_;
  FlatMap<void*> collected_;
  std::array<size_t, 256> made_{};  // by type
};

}  // namespace cutrace
