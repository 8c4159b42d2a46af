// The calling thread's Python frames, read from CPython's own structures.
//
// A thread's frames change only when that thread runs Python, and they keep their code alive. So
// while it is inside a CUDA call they can be read without the interpreter's lock. But the main
// thread frees those of daemon threads as it exits, so other threads read theirs through the
// kernel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stacks/memory_reader.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

// A frame: its code object, and how far it has come.
struct PythonStep {
  uintptr_t code = 0, instruction = 0;
};

// A copy of what a code object says about lines.
struct PythonCode {
  std::string file, function;  // empty for what only marks an entry into the interpreter
  std::string line_table;
  int32_t first_line = 0;
  // While these hold, so does the rest. The address alone can come to mean other code.
  std::vector<Witness> witnesses;

  uint32_t line_at(const PythonStep& step) const;
};

// Whether this is a process of CPython 3.8 to 3.15, in a build with the usual layout.
bool process_runs_python();

bool is_python_interpreter(const Module& module);

// The calling thread's frames, from the inside out. None if it runs no Python.
void read_python_steps(MemoryReader& memory, std::vector<PythonStep>& steps);
PythonCode read_python_code(MemoryReader& memory, uintptr_t address);

// Frames are freed only once this is false. So if it is still true, those that were read were
// whole.
bool python_is_running();

}  // namespace cutrace
