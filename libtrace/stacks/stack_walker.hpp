#pragma once

#include <array>
#include <span>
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
// Where a read gives another value, the two walks part, and that value is the key to the other.
class StackWalker {
 public:
  struct Read {
    const uintptr_t* address;
    uintptr_t value;
  };

  // Compared a few at a time, with no branch between. The last read is repeated to fill them up.
  static constexpr size_t group = 4;
  using Reads = std::array<Read, group>;

  // Every address lies in this thread's stack, above here, so all can be read whatever they hold.
  [[gnu::always_inline, gnu::no_sanitize_address]] static bool hold(std::span<const Reads> groups) {
    uintptr_t changed = 0;
    for (const Reads& reads : groups) {
#pragma GCC unroll 4
      for (const Read& read : reads) changed |= *read.address ^ read.value;
    }
    return changed == 0;
  }

  explicit StackWalker(StackTable& table) : table_(table), python_(table) {}

  // The walker has passed to another thread.
  void attach(bool is_main_thread) {
    python_.attach(is_main_thread);
    low_ = high_ = 0;
    forget_walks();
  }

  // 0 if the stack cannot be walked. `hint` is anything that helps to tell call sites apart, and
  // `in_runtime` says that a runtime's frames lie between the program and the tracer.
  // Under Python it takes only the first few frames, unless `deep`.
  StackRef native(uint64_t hint, bool in_runtime, bool deep = false);

  // The same, walked anew. It also gives the reads from a caller's frame up: while those hold, that
  // caller has this stack whenever its frame is there.
  StackRef native_above(uintptr_t frame, bool in_runtime, std::vector<Reads>& reads);

  bool may_have_python() const { return runs_python_; }

  // All of it, with the thread's Python frames if it has any.
  StackRef whole(uint64_t hint, bool in_runtime, bool launches = false) {
    const StackRef frames = native(hint, in_runtime, true);
    return runs_python_ ? with_python(frames, launches) : frames;
  }

  // Only Python's frames if the thread has any, which is much quicker.
  StackRef python_or_native(uint64_t hint) {
    const StackRef python = process_runs_python() ? python_.walk(false, false) : 0;
    return python != 0 ? python : native(hint, false, true);
  }

 private:
  struct Registers {
    uintptr_t pc, sp, fp;
  };

  struct Walk {
    const Reads* reads = nullptr;
    uint32_t groups = 0;
    StackRef stack = 0;

    explicit operator bool() const { return reads != nullptr; }
  };

  enum class Owner : uint8_t { unasked, program, interpreter, shared_runtime, hidden };

  struct Step {
    std::optional<UnwindRule> rule;
    NativeFrame frame{};
    Owner owner = Owner::unasked;

    explicit operator bool() const { return owner != Owner::unasked; }
  };

  static Registers registers_here();
  StackRef search(const Registers& from, FlatMap<Walk>::Key start, bool in_runtime, bool deep);
  StackRef learn(const Registers& from, FlatMap<Walk>::Key key, bool in_runtime, bool deep);
  StackRef unwind(Registers at, bool in_runtime, bool deep);
  StackRef with_python(StackRef frames, bool launches);
  void forget_walks();
  void forget_modules();
  static std::vector<Reads> in_groups(std::span<const Read> reads);
  static const Read* first_changed(Walk walk);
  Step step_at(uintptr_t address);
  bool find_bounds(uintptr_t sp);

  // All that a remembered walk needs.
  bool runs_python_ = true;  // until the first walk has asked
  uint64_t unloads_ = 0;
  FlatMap<Walk> walks_;

  StackTable& table_;
  uintptr_t low_ = 0, high_ = 0;  // of the thread's stack
  FlatMap<Step> steps_;
  std::vector<std::vector<Reads>> storage_;
  size_t stored_reads_ = 0;
  std::vector<Read> reads_;  // of the walk in hand
  std::vector<NativeFrame> frames_;
  FlatMap<StackRef> under_python_;
  FlatMap<bool> meets_interpreter_;  // by native stack
  PythonWalker python_;
};

}  // namespace cutrace
