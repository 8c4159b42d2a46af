// Unwinds another thread's stack, from a copy or through the kernel.
#pragma once

#include <span>
#include <vector>

#include "sampler/loaded_modules.hpp"
#include "stacks/stack_table.hpp"
#include "stacks/unwind_rule.hpp"

namespace cutrace {

struct StackTop {
  uintptr_t pc = 0, sp = 0;
  uintptr_t fp = 0, link = 0;        // 0 if unknown
  std::span<const uint64_t> copy{};  // from `sp` up; empty if the stack itself stands still
};

struct NativeSighting {
  bool in_cuda = false;  // under the tracer, the driver, CUPTI or a shared runtime
  bool compiles = false;
};

class NativeStacks {
 public:
  // It adds at most `most_frames` to the table, whose room is for the program's calls.
  NativeStacks(StackTable& table, size_t most_frames) : table_(table), most_frames_(most_frames) {}

  NativeSighting unwind(StackTop top, uint64_t now_ns);
  // The stack that was unwound last. 0 if it is unknown, or there is no room.
  StackRef keep();
  // The same, but 0 unless it has been kept before.
  StackRef known() const;

 private:
  enum class Owner : uint8_t { unasked, program, system, compiler, cuda, nobody };

  struct Step {
    std::optional<UnwindRule> rule;
    NativeFrame frame{};
    uint32_t function = 0;     // the offset at which it begins
    uint32_t frame_bytes = 0;  // for a rule that needs the frame pointer; 0 if unknown
    Owner owner = Owner::unasked;

    explicit operator bool() const { return owner != Owner::unasked; }
  };

  static Owner owner_of(const Module& module);
  Step step_at(uintptr_t address, uint64_t now_ns);
  bool read_word(const StackTop& top, uintptr_t address, uintptr_t& value);
  bool follows_a_call(uintptr_t address);
  void show(const Step& step);

  StackTable& table_;
  const size_t most_frames_;
  LoadedModules modules_;
  uint64_t unloads_ = 0;
  MemoryReader stack_, code_;
  FlatMap<Step> steps_;
  FlatMap<Ref> module_refs_;
  std::vector<NativeFrame> frames_;
  bool shows_program_ = false;  // among those frames
  FlatMap<StackRef> kept_;      // by hash
  FlatMap<uint8_t> callers_;    // the hash of each stack that the kept ones begin with
};

}  // namespace cutrace
