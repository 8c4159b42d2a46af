// The checked walk over a capture's header and blocks. It trusts nothing in the file.
#pragma once

#include <functional>
#include <string>

#include "format/events.hpp"
#include "format/layout.hpp"
#include "read/source.hpp"

namespace cutrace {

// Throws CaptureError for a file that is empty, foreign, or newer than this reader.
FileHeader read_header(Source& source);

// `bytes` is the whole block, or only the header of a chunk or of a block of an unknown type.
using BlockVisitor = std::function<void(Ref ref, BlockType type, std::span<const std::byte> bytes)>;

// Visits blocks in order. Returns why it stopped early, or "" if it reached the end.
std::string walk_blocks(Source& source, const FileHeader& header, const BlockVisitor& visitor);

struct EventsRead {
  uint64_t left_out = 0;
  uint64_t oldest_ns = 0;  // when the oldest chunk that has been filled began, if there is one
};

// Visits the events in the newest `max_chunks` that the ring holds, oldest chunk first.
EventsRead read_events(Source& source, const EventVisitor& visitor, size_t max_chunks = SIZE_MAX);

}  // namespace cutrace
