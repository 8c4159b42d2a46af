#pragma once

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

  void copy_events();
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
  uint64_t next_update_ns_ = 0;
  std::vector<Copy> changing_;
  Losses copied_losses_{};  // the share of the file's that is the account's
};

}  // namespace cutrace
