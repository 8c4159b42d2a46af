#pragma once

#include <array>
#include <deque>
#include <vector>

#include "stacks/python_walker.hpp"
#include "stacks/stack_table.hpp"
#include "stacks/unwind_rule.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// Turns the calling thread's stack into a node of the tree. For one thread at a time.
//
// Unwinding is a function of the stack pointer and of the words that it reads from the stack. Each
// walk is remembered as those reads, and if they all give the same values again, so would the walk.
// So a stack that has been seen before costs one comparison for each frame, and is still exact.
class StackWalker {
 public:
  explicit StackWalker(StackTable& table) : table_(table), python_(table) {}

  // The walker has passed to another thread.
  void attach(bool is_main_thread) {
    is_main_thread_ = is_main_thread;
    low_ = high_ = 0;
    forget_walks();
  }

  // 0 if the stack cannot be walked. `hint` is anything that helps to tell call sites apart, and
  // `in_runtime` says that a runtime's frames lie between the program and the tracer.
  // Under Python it takes only the first few frames, unless `deep`.
  StackRef native(uint64_t hint, bool in_runtime, bool deep = false);

  // All of it, with the thread's Python frames if it has any.
  StackRef whole(uint64_t hint, bool in_runtime) {
    const StackRef frames = native(hint, in_runtime, true);
    return runs_python_ ? with_python(frames) : frames;
  }

 private:
  struct Registers {
    uintptr_t pc, sp, fp;
  };

  struct Read {
    const uintptr_t* address;
    uintptr_t value;
  };

  // Compared a few at a time, with no branch between. The last read is repeated to fill them up.
  static constexpr size_t group = 4;
  using Reads = std::array<Read, group>;

  struct Walk {
    std::vector<Reads> reads;
    StackRef stack = 0;
  };

  // The walks that began at one stack pointer, with one hint.
  struct Walks {
    Walk ways[4];
    size_t learned = 0;
  };

  enum class Owner : uint8_t { unasked, program, interpreter, shared_runtime, hidden };

  struct Step {
    std::optional<UnwindRule> rule;
    NativeFrame frame{};
    Owner owner = Owner::unasked;

    explicit operator bool() const { return owner != Owner::unasked; }
  };

  StackRef learn(const Registers& from, FlatMap<Walks*>::Key key, bool in_runtime, bool deep);
  StackRef unwind(Registers at, bool in_runtime, bool deep);
  StackRef with_python(StackRef frames);
  void forget_walks();
  Step step_at(uintptr_t address);
  bool find_bounds(uintptr_t sp);

  StackTable& table_;
  uintptr_t low_ = 0, high_ = 0;  // of the thread's stack
  uint64_t unloads_ = 0;
  FlatMap<Step> steps_;
  FlatMap<Walks*> walks_;
  std::deque<Walks> storage_;
  std::vector<Read> reads_;  // of the walk in hand
  std::vector<NativeFrame> frames_;
  PythonWalker python_;
  FlatMap<StackRef> under_python_;
  bool is_main_thread_ = false, runs_python_ = false;
};

}  // namespace cutrace
