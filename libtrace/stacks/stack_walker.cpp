#include "stacks/stack_walker.hpp"

#include <pthread.h>

#include <algorithm>

#include "support/no_fork.hpp"
#include "support/own_stack.hpp"

namespace cutrace {
namespace {

constexpr size_t max_remembered_reads = size_t{1} << 18;
constexpr size_t max_cached = 16'384;
constexpr size_t max_steps = 2 * max_native_frames;

// Under Python the native stack is mostly the framework's, and its line says more. A deep walk goes
// on as far as the interpreter, which takes in the frames that name PyTorch's operator.
constexpr size_t native_frames_under_python = 12;
constexpr size_t native_frames_when_crowded = 32;

}  // namespace

// Taking the frame's address gives the caller a frame pointer, which thereby depends on the stack
// pointer alone.
[[gnu::always_inline, gnu::no_sanitize_address]] inline StackWalker::Registers
StackWalker::registers_here() {
  Registers here{0, 0, reinterpret_cast<uintptr_t>(__builtin_frame_address(0))};
#if defined(__x86_64__)
  asm volatile("mov %%rsp, %1\n1: lea 1b(%%rip), %0" : "=r"(here.pc), "=r"(here.sp));
#else
  asm volatile("mov %1, sp\n1: adr %0, 1b" : "=r"(here.pc), "=r"(here.sp));
#endif
  return here;
}

// Not inlined, so that all walks start at one instruction.
[[gnu::hot, gnu::noinline, gnu::no_sanitize_address]] StackRef StackWalker::native(uint64_t hint,
                                                                                   bool in_runtime,
                                                                                   bool deep) {
  const Registers here = registers_here();
  const FlatMap<Walk>::Key key{here.sp + (in_runtime ? 1 : 0) + (deep ? 2 : 0), hint};
  const Walk walk = walks_.find(key);
  if (walk && unloads_ == module_unloads.load(std::memory_order_acquire) &&
      hold({walk.reads, walk.groups})) [[likely]] {
    return walk.stack;
  }
  return search(here, key, in_runtime, deep);
}

// Goes down the tree of the walks that began there. What it finds is tried first the next time, but
// the root has a key of its own, since all other walks are reached through it.
[[gnu::noinline, gnu::no_sanitize_address]] StackRef StackWalker::search(const Registers& from,
                                                                         FlatMap<Walk>::Key start,
                                                                         bool in_runtime,
                                                                         bool deep) {
  if (unloads_ != module_unloads.load(std::memory_order_acquire)) forget_modules();
  FlatMap<Walk>::Key key{start.first + 4, start.second};
  while (const Walk walk = walks_.find(key)) {
    const Read* parting = first_changed(walk);
    if (parting == nullptr) {
      walks_.insert(start, walk);
      return walk.stack;
    }
    key = {reinterpret_cast<uintptr_t>(parting), *parting->address};  // never a stack pointer
  }
  return learn(from, key, in_runtime, deep);
}

[[gnu::no_sanitize_address]] const StackWalker::Read* StackWalker::first_changed(Walk walk) {
  for (const Reads& reads : std::span(walk.reads, walk.groups)) {
    for (const Read& read : reads) {
      if (*read.address != read.value) return &read;
    }
  }
  return nullptr;
}

// `from` is a reference into the caller's frame, which keeps that frame in place.
[[gnu::cold, gnu::noinline]] StackRef StackWalker::learn(const Registers& from,
                                                         FlatMap<Walk>::Key key, bool in_runtime,
                                                         bool deep) {
  runs_python_ = process_runs_python();
  if (!find_bounds(from.sp)) return 0;
  if (steps_.size() >= max_cached) steps_.clear();
  reads_.clear();
  const StackRef stack = unwind(from, in_runtime, deep);
  if (stored_reads_ >= max_remembered_reads) {
    forget_walks();  // and with them what the key refers to
  } else if (!reads_.empty()) {
    const std::vector<Reads>& groups = storage_.emplace_back(in_groups(reads_));
    stored_reads_ += groups.size() * group;
    walks_.insert(key, {groups.data(), static_cast<uint32_t>(groups.size()), stack});
  }
  return stack;
}

std::vector<StackWalker::Reads> StackWalker::in_groups(std::span<const Read> reads) {
  std::vector<Reads> groups((reads.size() + group - 1) / group);
  for (size_t i = 0; i < groups.size() * group; ++i) {
    groups[i / group][i % group] = reads[std::min(i, reads.size() - 1)];
  }
  return groups;
}

[[gnu::cold, gnu::noinline, gnu::no_sanitize_address]] StackRef StackWalker::native_above(
    uintptr_t frame, bool in_runtime, std::vector<Reads>& reads) {
  const Registers here = registers_here();
  if (unloads_ != module_unloads.load(std::memory_order_acquire)) forget_modules();
  if (!find_bounds(here.sp)) return 0;
  reads_.clear();
  const StackRef stack = unwind(here, in_runtime, false);
  std::erase_if(
      reads_, [&](const Read& read) { return reinterpret_cast<uintptr_t>(read.address) < frame; });
  reads = in_groups(reads_);
  return reads.empty() ? 0 : stack;
}

void StackWalker::forget_walks() {
  walks_.clear();
  storage_.clear();
  stored_reads_ = 0;
}

[[gnu::cold, gnu::noinline]] void StackWalker::forget_modules() {
  unloads_ = module_unloads.load(std::memory_order_acquire);
  steps_.clear();
  forget_walks();
}

// A fiber's stack has no known end, so it is not walked.
bool StackWalker::find_bounds(uintptr_t sp) {
  if (high_ == 0) {
    void* low = nullptr;
    size_t size = 1;
    on_own_stack([&] {
      const NoFork no_fork;
      if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
      }
    });
    low_ = reinterpret_cast<uintptr_t>(low);
    high_ = low_ + size;
  }
  return low_ <= sp && sp < high_;
}

StackRef StackWalker::unwind(Registers at, bool in_runtime, bool deep) {
  const uintptr_t lowest = at.sp;
  const auto read = [&](uintptr_t address, uintptr_t& value) {
    if (address < lowest || address > high_ - sizeof value || address % sizeof value != 0) {
      return false;
    }
    value = *reinterpret_cast<const uintptr_t*>(address);
    reads_.push_back({reinterpret_cast<const uintptr_t*>(address), value});
    return true;
  };
  const auto moved = [](uintptr_t address, int32_t by) {
    return address + static_cast<uintptr_t>(intptr_t{by});
  };

  const bool is_crowded = table_.is_crowded();
  const size_t wanted = runs_python_ && (!deep || is_crowded) ? native_frames_under_python
                        : is_crowded                          ? native_frames_when_crowded
                                                              : max_native_frames;
  frames_.clear();
  // Most code uses that register for other things, so it is read only when a rule needs it.
  uintptr_t fp_saved_at = 0;
  bool meets_interpreter = false;
  for (size_t depth = 0; depth < max_steps; ++depth) {
    const Step step = step_at(at.pc);
    if (step.owner == Owner::shared_runtime) in_runtime = false;
    meets_interpreter |= step.owner == Owner::interpreter;
    // From there on, Python's own frames say more.
    if (step.owner == Owner::interpreter && frames_.size() >= native_frames_under_python) break;
    const bool is_shown = step.owner == Owner::program || step.owner == Owner::interpreter;
    if (is_shown && depth > 0) frames_.push_back(step.frame);
    if (!step.rule || frames_.size() == wanted) break;
    const UnwindRule& rule = *step.rule;
    if (rule.from_frame_pointer && fp_saved_at != 0 && !read(fp_saved_at, at.fp)) break;
    uintptr_t base = moved(rule.from_frame_pointer ? at.fp : at.sp, rule.base);
    if (rule.is_realigned && !read(base, base)) break;
    if (rule.is_realigned) fp_saved_at = at.fp;
    if (base <= at.sp || !read(moved(base, rule.return_address), at.pc)) break;
    if (rule.frame_pointer != 0) fp_saved_at = moved(base, rule.frame_pointer);
    at.sp = base;
    at.pc = without_signature(at.pc) - 1;
  }
  const StackRef stack = table_.native(frames_, in_runtime);
  if (meets_interpreter) meets_interpreter_.insert({stack, 0}, true);
  return stack;
}

StackWalker::Step StackWalker::step_at(uintptr_t address) {
  Step step = steps_.find({address, 0});
  if (step) return step;
  const Module module = module_at(reinterpret_cast<const void*>(address));
  const bool is_tracer =
      !module.path.empty() && module.contains(reinterpret_cast<const void*>(&libc_dlsym));
  step.rule = unwind_rule(module.unwind_index, address);
  step.owner = Owner::hidden;
  if (file_name(module.path).starts_with("libcudart")) {
    step.owner = Owner::shared_runtime;
  } else if (module.end != 0 && !is_tracer && !is_cuda_internal(module)) {
    const uintptr_t offset = address - module.bias;
    step.owner = is_python_interpreter(module) ? Owner::interpreter : Owner::program;
    if (offset <= UINT32_MAX) step.frame = {table_.module(module), static_cast<uint32_t>(offset)};
  }
  steps_.insert({address, 0}, step);
  return step;
}

[[gnu::hot, gnu::noinline]] StackRef StackWalker::with_python(StackRef frames, bool launches) {
  const StackRef python = python_.walk(
      launches, python_.is_on_autograd_thread() && meets_interpreter_.find({frames, 0}));
  if (python == 0) return frames;
  StackRef stack = under_python_.find({python, frames});
  if (stack != 0) return stack;
  if (under_python_.size() >= max_cached) under_python_.clear();
  stack = table_.under(python, frames);
  if (stack != 0) under_python_.insert({python, frames}, stack);
  return stack != 0 ? stack : python;
}

}  // namespace cutrace
