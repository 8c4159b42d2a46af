// What the recorder and the hooks need from the process around them. preload/ implements it.
#pragma once

#include <string_view>

namespace cutrace {

class Recorder;

// False under CUTRACE_MODE=off. Creates nothing.
bool tracing_enabled();

// This process's recorder, made on first use. Null if tracing is off or cannot start.
Recorder* process_recorder();
bool process_has_recorder();

// Called after each successful cuInit. The first one starts CUPTI.
void driver_started();

// Called once a context exists, and so after the runtime has registered its exit handlers.
void context_created();
bool process_has_context();

// Has the tracer's exit handler run before all that are registered by now.
void watch_exit();

// The NVTX range that the capture is limited to, or "".
std::string_view window_range();

// Whether exit() has begun to tear the runtime down.
bool process_is_exiting();

// From _exit(), which may be in a signal handler or a child of vfork.
void process_leaves_at_once(int status) noexcept;

// Begins the window that `cutrace attach` has asked for in this capture, or says why not.
void answer_attach_request(Recorder& process);

// The program is about to call this CUPTI function itself. Returns once CUPTI is free for it.
void program_claims_cupti(const char* function);

}  // namespace cutrace
