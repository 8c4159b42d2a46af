// Where the dynamic linker, the driver, NVTX, a debugger and the sanitizers call in.
#include <cstdlib>
#include <memory>

#include "hooks/hooks.hpp"
#include "hooks/nvtx.hpp"
#include "session/environment.hpp"
#include "session/session.hpp"
#include "support/no_fork.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

[[gnu::constructor]] void on_load() {
  begin_session();
  shielded([] {
    if (hooks_source.are_on() && is_preloaded()) pass_settings_on();
  });
}

// The destructors of the program's libraries run after this one, and may call CUDA. A handler that
// is registered now, for no library, runs after all of them.
[[gnu::destructor]] void on_unload() {
  const NoFork no_fork;
  if (on_exit([](int status, void*) { end_session(status); }, nullptr) != 0) end_session(0);
}

}  // namespace

// The driver calls this from inside cuInit if the user has pointed CUDA_INJECTION64_PATH here,
// which reaches a program that gets past the hooks. The library never sets that variable itself:
// Nsight Compute refuses to start when it is set.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  begin_session();
  shielded([] {
    if (host().recorder() != nullptr) host().driver_started();
  });
  return 1;
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    const void* (*get_export_table)(uint32_t id)) {
  begin_session();
  return hooks_source.are_on() && hook_nvtx(get_export_table) ? 1 : 0;
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    const NvtxExtension* extension) {
  begin_session();
  if (hooks_source.are_on()) hook_nvtx_extension(*extension);
  return 1;
}

// What a debugger calls, for `cutrace attach`, once it has loaded this library into a process.
extern "C" [[gnu::visibility("default")]] int cutrace_attach(uint64_t token, uint64_t duration_ns,
                                                             uint64_t max_size, const char* folder,
                                                             const char* cupti, int forced) {
  AttachAnswer answer = AttachAnswer::no_thread;
  shielded([&] {
    const auto request =
        std::make_unique<AttachRequest>(AttachRequest{duration_ns, max_size, {}, {}});
    std::string_view(folder).copy(request->folder, sizeof request->folder - 1);
    std::string_view(cupti).copy(request->cupti, sizeof request->cupti - 1);
    answer = attach_to_session(token, *request, forced != 0);
  });
  return static_cast<int>(answer);
}

// Without this, a program built with AddressSanitizer refuses to start under any preload.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

// ThreadSanitizer cannot see how CUPTI passes buffers between threads, and would fail the program.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:libcupti.so";
}

}  // namespace cutrace
