#include "read/block_walk.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace cutrace {
namespace {

// No block of a known type comes near this; it bounds what one read can cost.
constexpr size_t max_block_bytes = size_t{1} << 20;

// Serves runs of small blocks from one read.
class Window {
 public:
  Window(Source& source, uint64_t end) : source_(source), end_(end) {}

  // Empty if the range cannot be read. Reads up to `ahead` bytes in all, in case they come next.
  std::span<const std::byte> view(uint64_t offset, size_t bytes, size_t ahead) {
    if (offset > end_ || bytes > end_ - offset) return {};
    if (offset < begin_ || offset + bytes > begin_ + buffer_.size()) {
      begin_ = offset;
      buffer_.resize(std::min<uint64_t>(std::max(bytes, ahead), end_ - offset));
      if (!source_.read(offset, buffer_.data(), buffer_.size())) {
        buffer_.clear();
        return {};
      }
    }
    return std::span(buffer_).subspan(offset - begin_, bytes);
  }

 private:
  Source& source_;
  uint64_t end_;
  uint64_t begin_ = 0;
  std::vector<std::byte> buffer_;
};

std::string at_byte(const char* problem, uint64_t offset) {
  return problem + (" at byte " + std::to_string(offset)) + "; what follows is missing";
}

}  // namespace

FileHeader read_header(Source& source) {
  FileHeader header{};
  if (source.size() == 0) throw CaptureError("the file is empty");
  if (!source.read(0, header.magic, sizeof header.magic) ||
      std::memcmp(header.magic, capture_magic, sizeof capture_magic) != 0) {
    throw CaptureError("not a cutrace capture");
  }
  if (!source.read(0, &header, sizeof header)) {
    throw CaptureError("truncated inside its header, at byte " + std::to_string(source.size()));
  }
  if (header.version > format_version) {
    throw CaptureError("format version " + std::to_string(header.version) +
                       " is newer than this cutrace, which reads up to version " +
                       std::to_string(format_version) + "; upgrade cutrace");
  }
  if ((header.required_features & ~known_required_features) != 0) {
    throw CaptureError("it needs features that this cutrace lacks; upgrade cutrace");
  }
  if (header.version == 0 || header.first_block < sizeof header ||
      header.first_block % block_alignment != 0 || header.used < header.first_block ||
      (header.mode != Mode::light && header.mode != Mode::full)) {
    throw CaptureError("its header is corrupt");
  }
  const auto version = version_of(header);
  version->upgrade(header);
  return header;
}

std::unique_ptr<FormatVersion> version_of(const FileHeader& header) {
  if (header.version == 1) return format_1(header);
  return std::make_unique<FormatVersion>();
}

std::string walk_blocks(Source& source, const FileHeader& header, const FormatVersion& version,
                        const std::function<void(const FoundBlock&)>& visit) {
  const uint64_t end = std::min({header.used, source.size(), max_capture_bytes});
  Window window(source, end / block_alignment * block_alignment);
  uint64_t table_bytes = 0;
  uint64_t renumbered_by = 0;
  size_t ahead = 0;
  for (uint64_t offset = header.first_block; offset < header.used;) {
    auto bytes = window.view(offset, block_alignment, ahead);
    if (bytes.empty()) return at_byte("the file is truncated", offset);
    BlockHeader block{};
    std::memcpy(&block, bytes.data(), sizeof block);
    const bool is_chunk = block.type == ChunkBlock::type;
    const bool is_table = version.has_table(block.type);
    if (block.size == 0 || block.size % block_alignment != 0 || block.size > header.used - offset ||
        (is_chunk && block.size != chunk_bytes) || (is_table && block.size > max_block_bytes)) {
      return at_byte("the file is corrupt", offset);
    }
    if (!is_chunk) table_bytes += is_table ? block.size : block_alignment;
    if (table_bytes > max_table_bytes) return at_byte("its tables pass the 64 MiB limit", offset);
    ahead = is_table ? 4096 : 0;
    if (is_table) bytes = window.view(offset, block.size, ahead);
    if (bytes.empty()) return at_byte("the file is truncated", offset);
    visit({block, static_cast<Ref>(offset / block_alignment + renumbered_by), offset, is_table,
           bytes});
    offset += block.size;
    if (RenumberBlock renumber{}; block.type == RenumberBlock::type) {
      std::memcpy(&renumber, bytes.data(), sizeof renumber);
      renumbered_by = renumber.next - offset / block_alignment;
    }
  }
  return {};
}

EventsRead read_chunks(Source& source, const Capture& capture, const ChunkVisitor& visit,
                       size_t max_chunks) {
  std::vector<std::pair<ChunkHeader, uint64_t>> chunks;  // with their offsets
  uint64_t lost_until_ns = 0;
  const FileHeader header = read_header(source);
  const auto version = version_of(header);
  walk_blocks(source, header, *version, [&](const FoundBlock& block) {
    if (block.header.type != ChunkBlock::type) return;
    ChunkHeader chunk{};
    std::memcpy(&chunk, block.bytes.data(), sizeof chunk);
    lost_until_ns = std::max(lost_until_ns, chunk.lost_until_ns);
    if (chunk.sequence != 0 && block.header.account <= whole_run)
      chunks.emplace_back(chunk, block.offset);
  });

  // By their ends, since a slow writer's newest events are in a chunk that was begun long ago.
  std::ranges::sort(chunks, {}, [](const auto& one) {
    return std::tuple(one.first.owned != 0, one.first.until_ns, one.first.sequence);
  });
  const auto filled = static_cast<size_t>(
      std::ranges::count_if(chunks, [](const auto& one) { return one.first.owned == 0; }));
  const size_t too_old = filled - std::min(filled, max_chunks);
  EventsRead read;
  for (const auto& [chunk, offset] : std::span(chunks).first(too_old)) {
    read.left_out += chunk.events;
    lost_until_ns = std::max(lost_until_ns, chunk.until_ns);
  }
  if (lost_until_ns != 0) read.whole_from_ns = lost_until_ns + 1;

  const std::span kept = std::span(chunks).subspan(too_old);
  std::ranges::sort(kept, {}, [](const auto& one) { return one.first.sequence; });
  std::vector<uint64_t> words;
  for (const auto& [chunk, offset] : kept) {
    ChunkHeader before{};
    ChunkHeader after{};
    if (!source.read(offset, &before, sizeof before)) continue;
    words.resize(std::min<uint64_t>(before.committed, ChunkBlock::capacity) / 8);
    if (source.read(offset + sizeof before, words.data(), 8 * words.size()) &&
        source.read(offset, &after, sizeof after) && after.sequence == chunk.sequence) {
      // Format 1 does not say what it has lost.
      if (read.whole_from_ns == 0 && before.owned == 0) read.whole_from_ns = start_of_event(words);
      version->upgrade(words, capture);
      visit(words, before.tid);
    }
  }
  return read;
}

}  // namespace cutrace
