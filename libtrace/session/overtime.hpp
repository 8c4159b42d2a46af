// Overtime is what the tracer does after the program's last destructor. Untraced, the process would
// be gone by then, so its other threads must not change how it ends.
#pragma once

namespace cutrace {

// On the exiting thread. From now on, any other is held if it crashes, aborts or exits.
void begin_overtime(int exit_status);

// Returns unless the calling thread is such a one. Safe in a signal handler.
void hold_if_in_overtime();

}  // namespace cutrace
