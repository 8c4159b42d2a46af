// Python's interpreters and their threads' states, as another thread finds them.
#pragma once

#include <optional>
#include <vector>

#include "stacks/python_layout.hpp"

namespace cutrace {

struct PythonThread {
  uintptr_t state = 0, interpreter = 0, handle = 0;
  uint32_t tid = 0;       // 0 before 3.11
  bool is_latest = true;  // of its thread's states, of which there is one for each interpreter
};

// An address is 0 if what lies there is not what the layout promised.
struct PythonInterpreter {
  uintptr_t address = 0, lock = 0, collecting = 0;
};

class PythonThreads {
 public:
  // Only in a process that runs Python.
  PythonThreads();

  // As of the last search. The main interpreter's come last.
  const std::vector<PythonThread>& threads() const { return threads_; }
  const std::vector<PythonInterpreter>& interpreters() const { return interpreters_; }
  PythonInterpreter interpreter_of(const PythonThread& thread) const;
  bool has_found_lock() const { return has_found_lock_; }

  // For when those lack something. A search takes a system call for each thread, so where there
  // are many it is made only now and then. Returns whether it was.
  bool search_if_due(MemoryReader& memory);

  // What a state says now. Adds that to the footprint, if there is one.
  PythonThread read(MemoryReader& memory, uintptr_t state, Footprint* footprint) const;

 private:
  void search(MemoryReader& memory);
  uintptr_t lock_of(MemoryReader& memory, uintptr_t interpreter);
  uintptr_t collecting_flag_of(MemoryReader& memory, uintptr_t interpreter) const;

  uintptr_t runtime_;
  std::optional<RuntimeLayout> layout_;
  bool has_found_lock_ = false;
  size_t misses_ = 0;
  std::vector<PythonThread> threads_;
  std::vector<PythonInterpreter> interpreters_;
};

}  // namespace cutrace
