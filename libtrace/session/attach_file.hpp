#pragma once

#include <set>
#include <vector>

#include "record/recorder.hpp"

namespace cutrace {

// Keeps a capture of its own up to date with one attach's share of the process's capture: that
// account's totals and events, and the names and stacks that they refer to. For one thread at a
// time.
class AttachFile {
 public:
  AttachFile(Recorder& process, const Account& attach, const RecorderOptions& options);

  // The events each time, and the totals ten times a second.
  void update(bool is_last);

  CaptureWriter& writer() { return writer_; }

 private:
  struct Copy {
    const BlockHeader* from;
    BlockHeader* to;
    size_t bytes;
  };

  void list_vital_strings();
  Need need_of(const BlockHeader& block, Ref ref) const;
  void copy_events();
  // Null at the end, or if someone has overwritten the file. `offset` moves past it.
  const BlockHeader* next_block(uint64_t& offset, BlockHeader& copy) const;
  void copy_new_blocks();
  void copy_header(FileHeader header);

  const CaptureWriter& source_;
  const Account& attach_;
  EventTail tail_;
  CaptureWriter writer_;
  Account account_;
  EventRing ring_;
  EventWriter events_;
  uint32_t tid_ = 0;
  uint64_t copied_until_ = header_bytes;  // an offset in the source
  uint64_t updated_ns_ = 0;
  uint64_t begins_at_;  // what lies before this offset is older than the attach
  std::set<Ref> vital_strings_;
  std::vector<Copy> changing_;
  Losses copied_losses_{};  // the share of the file's that is the account's
};

}  // namespace cutrace
