#include "support/own_stack.hpp"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <new>

#include "support/tracer_scope.hpp"

// Calls step(argument) with the stack pointer at `top`. swapcontext would do, but sanitizers
// intercept it, and exceptions cannot pass it.
extern "C" void cutrace_switch_stack(void* argument, void (*step)(void*), void* top);

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl cutrace_switch_stack
  .hidden cutrace_switch_stack
  .type cutrace_switch_stack, @function
cutrace_switch_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size cutrace_switch_stack, . - cutrace_switch_stack
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl cutrace_switch_stack
  .hidden cutrace_switch_stack
  .type cutrace_switch_stack, %function
  .p2align 2
cutrace_switch_stack:
  .cfi_startproc
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset 29, -16
  .cfi_offset 30, -8
  mov x29, sp
  .cfi_def_cfa_register 29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_restore 29
  .cfi_restore 30
  .cfi_def_cfa sp, 0
  ret
  .cfi_endproc
  .size cutrace_switch_stack, . - cutrace_switch_stack
  .popsection
)");
#endif

namespace cutrace {
namespace {

// The demangler takes names of up to 1,024 characters, and the deepest of those needs a third.
constexpr size_t stack_bytes = size_t{1} << 20;

// Valgrind takes a jump of under 2 MB for a large frame, and all that lies between for undefined.
constexpr size_t guard_bytes = size_t{2} << 20;

constexpr size_t mapped_bytes = stack_bytes + 2 * guard_bytes;

// One is kept. Threads that need one at the same moment map their own.
constinit std::atomic<std::byte*> spare{nullptr};

std::byte* map_stack() {
  void* memory = mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  auto* mapped = static_cast<std::byte*>(memory);
  if (mprotect(mapped + guard_bytes, stack_bytes, PROT_READ | PROT_WRITE) == 0) return mapped;
  munmap(mapped, mapped_bytes);
  throw std::bad_alloc();
}

// A handler of the program's, such as a garbage collector's, expects to be on its thread's stack.
class Borrowed {
 public:
  Borrowed() : mapped_(spare.exchange(nullptr)) {
    if (mapped_ == nullptr) mapped_ = map_stack();
    sigset_t held;
    sigfillset(&held);
    for (const int fault : {SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGSYS})
      sigdelset(&held, fault);
    pthread_sigmask(SIG_BLOCK, &held, &previous_);
    has_roomy_stack = true;
  }
  ~Borrowed() {
    has_roomy_stack = false;
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
    if (std::byte* other = spare.exchange(mapped_)) munmap(other, mapped_bytes);
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  void* top() const { return mapped_ + guard_bytes + stack_bytes; }

 private:
  std::byte* mapped_;
  sigset_t previous_{};
};

}  // namespace

void call_on_own_stack(void (*step)(void*), void* argument) {
  const NoCancellation no_cancellation;
  const Borrowed stack;
  cutrace_switch_stack(argument, step, stack.top());
}

}  // namespace cutrace
