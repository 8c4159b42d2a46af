// What the process looked like when the library was loaded.
#pragma once

#include <string>

#include "preload/settings.hpp"
#include "record/recorder.hpp"

namespace cutrace {

struct Environment {
  Settings settings;
  std::string start_folder;
  std::string folder;  // for the capture; absolute, since the program may change folder
  bool unicode = false;
};

// Read on first use: the constructors of the program's libraries run before this library's.
const Environment& environment();

RecorderOptions recorder_options();

// False if a debugger has loaded the library into a process that was already running.
bool is_preloaded();

// Points NVTX_INJECTION64_PATH at this library, unless another tool has it.
void attract_nvtx();

// Whether CUDA_LAUNCH_BLOCKING is on now.
bool launches_block();

// Why CUPTI must be left alone, or "" if no other tool is in sight.
std::string other_tool();

}  // namespace cutrace
