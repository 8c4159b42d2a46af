// A stretch of `full` tracing inside a process that is otherwise in `light`, or not traced at all.
// Each has a recorder and a capture of its own, and a thread that closes it on time whatever
// becomes of the command that asked for it. There is one at a time.
#pragma once

#include "format/control.hpp"

namespace cutrace {

class Recorder;

// `hooked` is the process's own recorder, or null. It returns at once.
AttachAnswer open_window(uint64_t token, const AttachRequest& request, bool forced,
                         Recorder* hooked);

// Each does nothing unless a window is open, or CUPTI has yet to let go after one.
void end_window_at_exit();
void hand_over_window();

void forget_window_in_child();

}  // namespace cutrace
