// The part of a capture's first page through which `cutrace attach` talks to the process. Only the
// file's owner can write it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cutrace {

// A request's first answer. The attach's own file says how it went on.
enum class AttachAnswer : uint64_t {
  accepted = 1,
  busy,
  cupti_taken,
  bad_folder,
  no_thread,
  capture_lost
};

enum class AttachState : uint64_t {
  none,
  starting,
  failed,  // `mode_reason` says why
  recording,
  closed,       // CUPTI lets go at the next CUDA call
  released,     // and has done so
  cupti_stays,  // it records nothing, but cannot be ended safely
};

// Why an attach ended before its time.
enum class AttachStop : uint64_t {
  none,
  graphs,        // the program was about to use one, and CUPTI could not have been ended after that
  cupti,         // it ended itself, or had to be ended; `mode_reason` says why
  capture_lost,  // the process's own was emptied or overwritten
};

// CUDA 12.6. Starting an older one again after cuptiFinalize is reported to crash programs that
// have graphs.
inline constexpr uint32_t first_cupti_safe_under_graphs = 24;

struct Control {
  uint64_t shares_a_line_with_counters[2];

  // In a `light` capture. The command writes an AttachRequest, and then a new token here.
  uint64_t request;
  uint64_t answered;  // the token that `answer` is for
  AttachAnswer answer;

  // In an attach's file.
  uint64_t token;
  AttachState state;
  uint64_t close_now;  // the command's to write
  AttachStop stop;

  uint64_t forced;  // with `request`: attach even where that may not be undone
  uint64_t stamp;   // never changes, so any other value shows that the file was overwritten

  uint64_t reserved[21];
};

// Both paths end in a NUL.
struct AttachRequest {
  uint64_t duration_ns;
  uint64_t max_size;  // 0 for the default
  char folder[2032];  // absolute
  char cupti[1024];   // may be empty
};

inline constexpr size_t control_offset = 304, attach_request_offset = 1024;

static_assert(sizeof(Control) == 256 && attach_request_offset + sizeof(AttachRequest) == 4096);

}  // namespace cutrace
