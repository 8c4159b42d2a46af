// Starting a program under the library.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cutrace {

// The libcutrace.so that belongs with this command, built or installed. Throws if it is missing.
std::string find_library();

// Replaces this process with `command`, the library preloaded and `variables` set. If that fails,
// says why and returns a shell's status for it.
int exec_traced(const std::vector<std::string>& command,
                const std::map<std::string, std::string>& variables);

}  // namespace cutrace
