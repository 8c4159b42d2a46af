#include "card/nvml.hpp"

#include <dlfcn.h>

#include "support/dynamic_linker.hpp"

namespace cutrace::nvml {

bool Library::load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return false;
  const auto resolve = [&](auto& function, const char* symbol) {
    function.address = reinterpret_cast<decltype(function.address)>(find_symbol(library, symbol));
  };
#define CUTRACE_RESOLVE(name, symbol, ...) resolve(name, #symbol);
  CUTRACE_NVML_FUNCTIONS(CUTRACE_RESOLVE)
#undef CUTRACE_RESOLVE
  return start();
}

}  // namespace cutrace::nvml
