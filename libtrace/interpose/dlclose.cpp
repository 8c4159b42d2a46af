// The exported dlclose. Another library can take the addresses of one that is unloaded, so what was
// learned about them must be dropped, or a call site would be put in the wrong file.
#include <dlfcn.h>

#include "support/dynamic_linker.hpp"

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  static constinit std::atomic<void*> next{nullptr};
  if (next.load() == nullptr) next = cutrace::libc_dlsym()(RTLD_NEXT, "dlclose");
  ++cutrace::module_unloads;
  const int result = reinterpret_cast<int (*)(void*)>(next.load())(handle);
  ++cutrace::module_unloads;  // its destructors may have called CUDA
  return result;
}
