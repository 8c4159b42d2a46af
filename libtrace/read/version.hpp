// What differs between the versions of the format. Nothing else knows which one a file has.
#pragma once

#include <memory>
#include <vector>

#include "read/builder.hpp"

namespace cutrace {

// Gives a file's records the current format's form.
class FormatVersion {
 public:
  virtual ~FormatVersion() = default;

  virtual void upgrade(FileHeader&) const {}
  virtual bool has_table(BlockType type) const { return is_table(type); }
  virtual void add_block(Ref ref, BlockType type, Bytes bytes, Builder& builder) {
    builder.add(ref, type, bytes);
  }
  virtual void finish_blocks(Builder&) {}
  // One chunk's events, in place.
  virtual void upgrade(std::vector<uint64_t>&, const Capture&) {}
};

// For one reading of the file that has this header.
std::unique_ptr<FormatVersion> version_of(const FileHeader& header);

std::unique_ptr<FormatVersion> format_1(const FileHeader& header);

}  // namespace cutrace
