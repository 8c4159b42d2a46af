#include "sampler/native_stacks.hpp"

#include <algorithm>

#include "support/hash.hpp"

namespace cutrace {
namespace {

constexpr size_t most_steps_cached = 16'384, most_sampled_modules = 512;
constexpr size_t deepest_sample = 64;

bool is_named(const Module& module, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(
      prefixes, [&](std::string_view start) { return file_name(module.path).starts_with(start); });
}

uint64_t with_frame(uint64_t hash, const NativeFrame& frame) {
  return hash_with(hash, uint64_t{frame.module} << 32 | frame.offset);
}

// /proc does not give a blocked thread's frame pointer. But a function of fixed size lowers its
// stack pointer once, by a constant, soon after it has set that register.
uint32_t frame_bytes_in([[maybe_unused]] MemoryReader& memory,
                        [[maybe_unused]] const FunctionRule& function,
                        [[maybe_unused]] uintptr_t address) {
#if defined(__x86_64__)
  const std::string_view code =
      memory.read(function.framed_at, std::min<uintptr_t>(address - function.framed_at, 96));
  uint32_t lowered = 0;
  for (size_t i = 0; i + 4 <= code.size() && lowered == 0; ++i) {
    const std::string_view at = code.substr(i);
    if (at.starts_with("\x48\x83\xec")) lowered = static_cast<uint8_t>(at[3]);  // sub $n, %rsp
    if (at.starts_with("\x48\x81\xec")) at.substr(3).copy(reinterpret_cast<char*>(&lowered), 4);
    if (at.starts_with("\x48\x83\xc4\x80")) lowered = 128;  // add $-128, %rsp
  }
  return function.saved_bytes + lowered;
#else
  return 0;
#endif
}

}  // namespace

NativeStacks::Owner NativeStacks::owner_of(const Module& module) {
  const bool is_tracer =
      !module.path.empty() && module.contains(reinterpret_cast<const void*>(&libc_dlsym));
  if (is_tracer || is_cuda_internal(module) || is_named(module, {"libcudart"})) return Owner::cuda;
  if (is_named(module, {"libnvrtc", "libnvJitLink", "libnvvm", "libnvidia-nvvm",
                        "libnvidia-ptxjitcompiler"})) {
    return Owner::compiler;
  }
  if (is_named(module, {"linux-vdso"})) return Owner::nobody;
  return is_named(module,
                  {"libc.so", "libc-2", "libm.so", "libm-2", "libpthread", "libstdc++", "ld-linux"})
             ? Owner::system
             : Owner::program;
}

NativeStacks::Step NativeStacks::step_at(uintptr_t address, uint64_t now_ns) {
  Step step = steps_.find({address, 0});
  if (step) return step;
  const Module* module = modules_.at(address, now_ns);
  if (module == nullptr) return {.rule = {}, .owner = Owner::nobody};
  step.owner = owner_of(*module);
  step.frame.offset = step.function = static_cast<uint32_t>(address - module->bias);
  code_.begin(true);
  if (const auto function = function_rule(code_, module->unwind_index, address)) {
    step.rule = function->rule;
    step.function = static_cast<uint32_t>(function->begin - module->bias);
    if (step.rule->from_frame_pointer) step.frame_bytes = frame_bytes_in(code_, *function, address);
  }
  const FlatMap<Ref>::Key key{module->begin, module->unloads};
  step.frame.module = module_refs_.find(key);
  const bool is_shown = step.owner != Owner::cuda && step.owner != Owner::nobody;
  if (step.frame.module == 0 && is_shown && module_refs_.size() < most_sampled_modules) {
    step.frame.module = table_.module(*module);
    if (step.frame.module != 0) module_refs_.insert(key, step.frame.module);
  }
  if (address - module->bias > UINT32_MAX) step.frame = {};
  steps_.insert({address, 0}, step);
  return step;
}

bool NativeStacks::read_word(const StackTop& top, uintptr_t address, uintptr_t& value) {
  if (address % sizeof value != 0) return false;
  if (top.copy.empty()) {
    return stack_.read(address, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value) !=
           0;
  }
  const size_t index = (address - top.sp) / sizeof value;
  if (index < top.copy.size()) value = top.copy[index];
  return index < top.copy.size();
}

// Checks a return address that rests on a frame's size, which alloca would have changed.
bool NativeStacks::follows_a_call(uintptr_t address) {
  constexpr size_t longest = 7;
  const std::string_view code = stack_.read(address - longest, longest);
  if (code.empty()) return false;
  const auto is_indirect = [&](size_t bytes) {
    return code[longest - bytes] == '\xff' && (code[longest - bytes + 1] & 0x38) == 0x10;
  };
  return code[longest - 5] == '\xe8' ||
         std::ranges::any_of(std::array{2U, 3U, 4U, 6U, 7U}, is_indirect);
}

// The budget has a row for each stack. So of the frames inside a compiler or the system's libraries
// only the function that the program called is kept.
void NativeStacks::show(const Step& step) {
  if (step.owner == Owner::cuda || step.owner == Owner::nobody) return;
  if (step.owner == Owner::compiler || (step.owner == Owner::system && !shows_program_)) {
    frames_.assign(1, {step.frame.module, step.function});
  } else {
    frames_.push_back(step.frame);
    shows_program_ = true;
  }
}

NativeSighting NativeStacks::unwind(StackTop top, uint64_t now_ns) {
  const uint64_t unloads = module_unloads.load(std::memory_order_acquire);
  if (unloads != unloads_) modules_.forget();
  if (unloads != unloads_ || steps_.size() >= most_steps_cached) steps_.clear();
  unloads_ = unloads;
  frames_.clear();
  shows_program_ = false;
  if (top.copy.empty()) stack_.begin(true);

  const auto moved = [](uintptr_t address, int32_t by) {
    return address + static_cast<uintptr_t>(intptr_t{by});
  };
  NativeSighting seen;
  uintptr_t pc = top.pc, sp = top.sp, fp = top.fp;
  for (size_t depth = 0; depth < 2 * deepest_sample && frames_.size() < deepest_sample; ++depth) {
    const Step step = step_at(pc, now_ns);
    seen.in_cuda |= step.owner == Owner::cuda;
    seen.compiles |= step.owner == Owner::compiler;
    show(step);
    if (!step.rule) break;
    const UnwindRule& rule = *step.rule;
    const bool by_size = rule.from_frame_pointer && fp == 0;
    if (by_size && (!top.copy.empty() || rule.is_realigned)) break;
    uintptr_t base =
        by_size ? sp + step.frame_bytes : moved(rule.from_frame_pointer ? fp : sp, rule.base);
    if (rule.is_realigned && !(read_word(top, base, base) && read_word(top, fp, fp))) break;
    if (rule.return_address == 0) {
      if (depth > 0 || top.link == 0) break;
      pc = top.link;
    } else if (base <= sp || !read_word(top, moved(base, rule.return_address), pc)) {
      break;
    }
    if (by_size && !follows_a_call(pc)) break;
    // In an epilogue its place lies below the copy, and the register has it back.
    if (rule.frame_pointer != 0) read_word(top, moved(base, rule.frame_pointer), fp);
    sp = base;
    pc = without_signature(pc) - 1;
  }
  if (unloads_under_way != 0 || module_unloads != unloads) frames_.clear();
  return seen;
}

StackRef NativeStacks::known() const {
  uint64_t hash = 0;
  for (size_t i = frames_.size(); i-- > 0;) hash = with_frame(hash, frames_[i]);
  return kept_.find({hash, 0});
}

StackRef NativeStacks::keep() {
  if (const StackRef stack = known(); stack != 0 || frames_.empty()) return stack;
  if (callers_.size() + frames_.size() > most_frames_ || table_.is_crowded()) return 0;
  const StackRef stack = table_.native(frames_, false);
  if (stack == 0) return 0;
  uint64_t hash = 0;
  for (size_t i = frames_.size(); i-- > 0;) {
    hash = with_frame(hash, frames_[i]);
    callers_.insert({hash, 0}, 1);
  }
  kept_.insert({hash, 0}, stack);
  return stack;
}

}  // namespace cutrace
