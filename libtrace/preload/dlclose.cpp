// The exported dlclose. Another library can take the addresses of one that is unloaded, so what was
// learned about them must be dropped, or a call would go to the wrong runtime, and a call site be
// put in the wrong file.
#include "support/dynamic_linker.hpp"

extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  static constinit cutrace::NextFunction<int(void*)> next("dlclose");
  ++cutrace::unloads_under_way;
  ++cutrace::module_unloads;
  const int result = next(handle);
  ++cutrace::module_unloads;  // its destructors may have called CUDA
  --cutrace::unloads_under_way;
  return result;
}
