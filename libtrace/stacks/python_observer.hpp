// Looks at other threads' Python state, with no lock and no signal. Whatever it reads may change or
// vanish meanwhile, so it reads only through the kernel.
#pragma once

#include <cstdint>
#include <memory>

#include "stacks/stack_table.hpp"

namespace cutrace {

struct PythonSighting {
  StackRef stack = 0;       // 0 if the thread runs no Python, or its frames changed under the look
  bool has_frames = false;  // even so
  bool compiles = false;    // inside a known compiler, at which the stack then ends
  bool collects = false;    // it is the one that is collecting garbage
};

struct ObservedThread {
  uint32_t tid = 0;
  uintptr_t handle = 0;  // its pthread_t, which is all that Python before 3.11 knows it by
};

// For one thread at a time. In a process with no Python, it sees nothing and costs nothing.
class PythonObserver {
 public:
  explicit PythonObserver(StackTable& table);
  ~PythonObserver();

  PythonSighting look_at(const ObservedThread& thread);

  // For a thread that waits on this futex: whether it waits for an interpreter's lock.
  bool is_interpreter_lock(uintptr_t futex);
  // What the thread that has that lock is doing. Its tid is 0 where Python does not know it.
  PythonSighting look_at_holder(uintptr_t futex, uint32_t& tid);

  // The interpreter has begun to shut down, or a look has found its exit handlers running.
  bool is_finalizing();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cutrace
