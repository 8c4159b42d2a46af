#pragma once

#include <string>

#include "record/recorder.hpp"

namespace cutrace {

// The summary takes milliseconds to make, in which the program's other threads go on, and may use
// an object that has been destroyed. So it is drafted before the destructors, and printed after.
struct SummaryDraft {
  std::string text, path;
  uint64_t begun_ns = 0;
  uint64_t live[memory_kinds] = {};  // allocations
};

// From the capture's aggregates in memory, as if the run had ended at `end_ns`.
SummaryDraft draft_exit_summary(Recorder& process, uint64_t end_ns);

// Writes it to standard error. It is made anew if the draft is null or out of date.
void print_exit_summary(Recorder& process, const SummaryDraft* draft);

}  // namespace cutrace
