// The calling thread's Python frames, read from CPython's own structures.
//
// A thread's frames change only when that thread runs Python, and they keep their code alive. So
// while it is inside a CUDA call they can be read without the interpreter's lock. But the main
// thread frees those of daemon threads as it exits, so other threads read theirs through the
// kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/site_layout.hpp"
#include "stacks/memory_reader.hpp"

namespace cutrace {

// The characters of a str object, valid until the CUDA call returns or the next stack is read.
struct PythonText {
  std::string_view bytes;
  size_t width = 1;  // of one character

  std::string utf8() const;
};

struct PythonLine {
  PythonText file, function;
  uint32_t line = 0;
};

// From the inside out: the innermost frame, the first outside GPU frameworks and the standard
// library, and the first outside all installed packages. Often they are one and the same.
struct PythonStack {
  PythonLine lines[max_python_frames];
  size_t size = 0;
  size_t site = 0;  // the second of those, if there is one

  uint64_t hash() const;
};

// Whether this is a process of CPython 3.8 to 3.15, in a build with the usual layout.
bool process_runs_python();

// Empty if the thread runs no Python.
PythonStack python_stack(MemoryReader& memory, bool is_main_thread);

}  // namespace cutrace
