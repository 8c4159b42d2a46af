// A thread's Python frames, read from CPython's own structures.
//
// A thread's frames change only when that thread runs Python, and they keep their code alive. So
// while it is inside a CUDA call, it can read its own without the interpreter's lock.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stacks/memory_reader.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

// A frame, its code object, and how far it has come.
struct PythonStep {
  uintptr_t frame = 0, code = 0, instruction = 0;

  bool operator==(const PythonStep&) const = default;
};

// A copy of what a code object says about lines.
struct PythonCode {
  std::string file, function;  // empty for what is not code
  std::string line_table;
  int32_t first_line = 0;
  // While these hold, so does the rest. The address alone can come to mean other code.
  std::vector<Witness> witnesses;

  // 0 if the step is not in this code.
  uint32_t line_at(const PythonStep& step) const;
};

// The minor version, in a process of CPython 3.8 to 3.15 in a build with the usual layout. Or 0.
int python_version();
inline bool process_runs_python() { return python_version() != 0; }

bool is_python_interpreter(const Module& module);

// The rest is only for a process that runs Python.

// Other threads' states are freed only once this is false. So if it is still true, what was read
// from them was whole.
bool python_is_running();
bool python_is_finalizing();

// The addresses of the runtime's state, and of the calling thread's if it has one.
uintptr_t python_runtime();
uintptr_t own_python_thread();

uintptr_t own_innermost_python_frame(MemoryReader& memory, uintptr_t thread);
uintptr_t innermost_python_frame(MemoryReader& memory, uintptr_t thread, Footprint& footprint);
// From that frame outwards. Returns whether it came to the outermost. Adds what it reads to the
// footprint, if there is one.
bool read_python_steps(MemoryReader& memory, uintptr_t frame, size_t most,
                       std::vector<PythonStep>& steps, Footprint* footprint);

// Tells the calling thread's stacks apart, by a hash of 128 bits. That is much quicker than reading
// them, but needs the number that each code object has from 3.12.
class PythonFingerprints {
 public:
  using Print = std::pair<uint64_t, uint64_t>;

  // From that frame outwards.
  std::optional<Print> take(uintptr_t frame, uint64_t seed);

 private:
  size_t depth_ = 0;
  std::array<uintptr_t, 128> frames_{};  // of the last stack, most of which the next one shares
};

PythonCode read_python_code(MemoryReader& memory, uintptr_t address);
bool python_object_is_alive(MemoryReader& memory, uintptr_t object);

}  // namespace cutrace
