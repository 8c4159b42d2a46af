// A stretch of `full` tracing inside a process that is otherwise in `light`, or not traced at all.
// A thread of its own starts the sources, and stops them on time whatever becomes of the command
// that asked. There is one at a time.
#pragma once

#include "session/standing.hpp"

namespace cutrace {

struct Recorder;

struct AttachOrder {
  uint64_t token;
  const AttachRequest& request;
  bool forced;
  Recorder* process;       // null if it has none; the attach's file is then its capture
  void (*have_started)();  // called once the sources have
};

// Returns at once.
AttachAnswer begin_attach(const AttachOrder& order);

// For a program that has asked for an attach itself. These are about the latest one.
Standing standing_of_attach();
void close_attach();

// No further attach starts its sources: the process is exiting, or wants CUPTI itself.
void forbid_attaches();
// After the sources have stopped.
void end_attach_at_exit();

void forget_attach_in_child();

}  // namespace cutrace
