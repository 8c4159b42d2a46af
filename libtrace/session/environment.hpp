// What the process looked like when the library was loaded.
#pragma once

#include <string>

#include "record/recorder.hpp"
#include "settings/settings.hpp"

namespace cutrace {

struct Environment {
  Settings settings;
  std::string start_folder;
  bool unicode = false;
};

// Read on first use: the constructors of the program's libraries run before this library's.
const Environment& environment();

// Absolute, since the program may change folder.
std::string capture_folder();

RecorderOptions recorder_options(const std::string& folder);

// False if a debugger has loaded the library into a process that was already running.
bool is_preloaded();

// Points NVTX_INJECTION64_PATH at this library, unless another tool has it, and makes a relative
// CUTRACE_OUTPUT absolute, for children that start in other folders.
void pass_settings_on();

// Whether CUDA_LAUNCH_BLOCKING is on now.
bool launches_block();

// Why CUPTI must be left alone, or "" if no other tool is in sight.
std::string other_tool();

}  // namespace cutrace
