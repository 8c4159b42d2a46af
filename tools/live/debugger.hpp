#pragma once

#include <string>

#include "format/control.hpp"

namespace cutrace {

struct Injection {
  AttachAnswer answer;
  uint64_t held_ns;  // from the debugger's start to its end; the process was paused for less
};

// Has gdb or cuda-gdb load the library into a process, and pass it the request. `debugger` may be
// empty. Throws, with the cause and the fix, and the process then runs on as it was.
Injection inject(int pid, const std::string& library, uint64_t token, const AttachRequest& request,
                 bool forced, const std::string& debugger);

}  // namespace cutrace
