// Chooses the libcupti to load. The first one loaded wins its soname for the whole process, and a
// wrong one can break the program, so the choice is made without loading any.
#pragma once

#include <string>

namespace cutrace {

inline constexpr int oldest_cupti_major = 12;
inline constexpr int newest_cupti_major = 13;

struct CuptiLocation {
  std::string path;     // for dlopen; empty if there is none to use
  std::string problem;  // then the cause and the fix
};

// In order: a copy that is loaded already, `setting`, one beside the runtime, one in a toolkit or
// on the library path. `driver_version` is as cuDriverGetVersion gives it.
CuptiLocation locate_cupti(const std::string& setting, int driver_version);

}  // namespace cutrace
