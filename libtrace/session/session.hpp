// The process's life under the tracer: its recorder, which sources run, fork, exit and attach.
#pragma once

#include "record/host.hpp"
#include "session/standing.hpp"

namespace cutrace {

// Reads the settings, and starts the sources that need no driver. Every way into the library calls
// it first, since a program can call CUDA before the library's constructor. It takes no lock.
void begin_session() noexcept;

// After every other exit handler.
void end_session(int status) noexcept;
// From _exit(), which may be in a signal handler or a child of vfork.
void end_session_at_once(int status) noexcept;

// Returns at once. Call it in a TracerScope.
AttachAnswer attach_to_session(uint64_t token, const AttachRequest& request, bool forced);

// Of the process's own capture.
Standing standing_of_run();

}  // namespace cutrace
