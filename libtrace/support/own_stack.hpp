// The program's threads and fibers may have next to no stack to spare. So whatever needs more than
// a few small frames, or an amount that depends on its input, runs on a stack of the tracer's.
#pragma once

namespace cutrace {

// True on that stack, and in the tracer's own threads.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_roomy_stack = false;

void call_on_own_stack(void (*step)(void*), void* argument);

// It costs two system calls, so it is for what happens once for each kernel, library or process.
// Signals wait until it is over, so `step` must not block for long. Throws what `step` throws, or
// std::bad_alloc.
template <typename Step>
void on_own_stack(Step step) {
  if (has_roomy_stack) return step();
  call_on_own_stack([](void* erased) { (*static_cast<Step*>(erased))(); }, &step);
}

}  // namespace cutrace
