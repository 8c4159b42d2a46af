// The exported dlsym. A static runtime, like many libraries, gets the driver's entry points through
// it, and without CUPTI that is the only place to see its calls.
//
// The real dlsym decides what RTLD_NEXT and RTLD_DEFAULT mean from its return address, so every
// look-up that is not ours must reach it by a jump. No compiler promises that at every optimisation
// level, so the entry is written in assembly.
#include <dlfcn.h>

#include <exception>

#include "hooks/binding.hpp"
#include "hooks/hook_pool.hpp"
#include "hooks/hooks.hpp"
#include "hooks/nccl.hpp"
#include "session/nccl_choice.hpp"
#include "session/session.hpp"
#include "support/own_stack.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// Returned in two registers: jump to the first, or if it is null, return the second.
struct Route {
  DlsymFunction jump_to;
  void* answer;
};

// That of a later preloaded library, or the C library's.
constinit NextFunction<void*(void*, const char*)> next_dlsym("dlsym");

// Fails, and leaves the message that the program's dlerror() expects.
Route not_found(const char* name) { return {nullptr, libc_dlsym()(RTLD_NEXT, name)}; }

Route route_cuda_symbol(void* handle, const Spelling& spelling, const void* caller) {
  const char* name = spelling.symbol.data();
  const Module own = own_module();
  // A program that probes for CUDA must not find our export where there is nothing behind it.
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) {
    const bool ours_is_first = handle == RTLD_NEXT || own.contains(find_symbol(RTLD_DEFAULT, name));
    if (ours_is_first && visible_definition(spelling, module_at(caller)) == nullptr) {
      return not_found(name);
    }
    return {next_dlsym.get(), nullptr};
  }
  // With a handle the caller makes no difference, so the answer can be looked at.
  void* function = next_dlsym(handle, name);
  if (function == nullptr) return {nullptr, nullptr};
  if (own.contains(function)) {
    return find_symbol(RTLD_NEXT, name) != nullptr ? Route{nullptr, function} : not_found(name);
  }
  begin_session();
  if (!hooks_source.are_on() || is_cuda_internal(module_at(caller))) return {nullptr, function};
  return {nullptr, hook_for({&spelling, function, false})};
}

bool names_nccl_plugin(const char* name) {
  const char* start = "ncclProfiler_v";
  while (*start != '\0' && *start == *name) ++start, ++name;
  return *start == '\0';
}

// NCCL has opened this library as its plug-in, and tries each version's name.
Route route_nccl_plugin(void* handle, const char* name, const void* caller) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT ||
      !own_module().contains(find_symbol(handle, "cutrace_attach"))) {
    return {next_dlsym.get(), nullptr};
  }
  if (void* users = default_nccl_plugin(module_at(caller)))
    return {nullptr, next_dlsym(users, name)};
  if (name != nccl_plugin_symbol || !hooks_source.are_on()) return {next_dlsym.get(), nullptr};
  return {nullptr, nccl_plugin()};
}

}  // namespace

// Sanitizers call dlsym before they are ready for any function that they intercept, so the common
// path here calls none.
extern "C" [[gnu::used]] Route cutrace_route_dlsym(void* handle, const char* name,
                                                   const void* caller) noexcept {
  const char* rest = name != nullptr && name[0] == '_' && name[1] == '_' ? name + 2 : name;
  const bool may_be_cuda = rest != nullptr && rest[0] == 'c' && rest[1] == 'u';
  const Spelling* spelling = may_be_cuda && !inside_tracer ? find_spelling(name) : nullptr;
  if (spelling == nullptr && (name == nullptr || inside_tracer || !names_nccl_plugin(name))) {
    return {next_dlsym.get(), nullptr};
  }
  const TracerScope scope;
  try {
    Route route{};
    on_own_stack([&] {
      route = spelling != nullptr ? route_cuda_symbol(handle, *spelling, caller)
                                  : route_nccl_plugin(handle, name, caller);
    });
    return route;
  } catch (const std::exception&) {
    return {next_dlsym.get(), nullptr};
  }
}

}  // namespace cutrace

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
  .p2align 4
dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call cutrace_route_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rax, %rax
  jz 1f
  jmp *%rax
1:
  mov %rdx, %rax
  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, %function
  .p2align 4
dlsym:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset 29, -32
  .cfi_offset 30, -24
  mov x29, sp
  stp x0, x1, [sp, 16]
  mov x2, x30
  bl cutrace_route_dlsym
  mov x16, x0
  mov x17, x1
  ldp x0, x1, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_restore 29
  .cfi_restore 30
  .cfi_def_cfa_offset 0
  cbz x16, 1f
  br x16
1:
  mov x0, x17
  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#endif
