// The checked walk over a capture's header and blocks. It trusts nothing in the file.
#pragma once

#include <functional>
#include <string>

#include "format/events.hpp"
#include "read/source.hpp"
#include "read/version.hpp"

namespace cutrace {

// Throws CaptureError for a file that is empty, foreign, or newer than this reader.
FileHeader read_header(Source& source);

struct FoundBlock {
  BlockHeader header;
  Ref ref;
  uint64_t offset;
  bool is_table;
  Bytes bytes;  // the whole of a table, and only the start of any other block
};

// Visits blocks in order. Returns why it stopped early, or "" if it reached the end.
std::string walk_blocks(Source& source, const FileHeader& header, const FormatVersion& version,
                        const std::function<void(const FoundBlock&)>& visit);

struct EventsRead {
  uint64_t left_out = 0;
  uint64_t whole_from_ns = 0;  // where older events are missing, none is from here on
};

// Visits the words and the first thread of each chunk that has an owner, and of the `max_chunks`
// others that end last, in the order in which they were begun.
using ChunkVisitor = std::function<void(std::span<const uint64_t> words, uint32_t tid)>;
EventsRead read_chunks(Source& source, const Capture& capture, const ChunkVisitor& visit,
                       size_t max_chunks);

// The same for each event in them, as visit_events does.
template <typename Visitor>
EventsRead read_events(Source& source, const Capture& capture, Visitor&& visitor,
                       size_t max_chunks = SIZE_MAX) {
  const auto visit = [&](auto words, uint32_t tid) { visit_events(words, tid, visitor); };
  return read_chunks(source, capture, visit, max_chunks);
}

}  // namespace cutrace
