#include "session/nccl_choice.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "support/no_fork.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

bool names_plugin(const std::string& path) {
  const NoCancellation no_cancellation;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  std::string text(size_t{64} << 10, '\n');
  const bool was_read = read(descriptor, text.data() + 1, text.size() - 1) > 0;
  close(descriptor);
  return was_read && text.find('\n' + std::string(nccl_plugin_variable) + '=') != text.npos;
}

bool is_profiler(void* library) {
  constexpr int newest_version = 16;
  for (int version = 1; library != nullptr && version <= newest_version; ++version) {
    const std::string symbol = "ncclProfiler_v" + std::to_string(version);
    if (find_symbol(library, symbol.c_str()) != nullptr) return true;
  }
  return false;
}

void* open_library(const std::string& path) {
  const NoFork no_fork;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) dlerror();
  return library;
}

}  // namespace

bool nccl_files_name_plugin() {
  const char* chosen = std::getenv("NCCL_CONF_FILE");
  const char* home = std::getenv("HOME");
  return names_plugin("/etc/nccl.conf") ||
         (chosen != nullptr && *chosen != '\0'
              ? names_plugin(chosen)
              : home != nullptr && names_plugin(std::string(home) + "/.nccl.conf"));
}

void* default_nccl_plugin(const Module& nccl) {
  const std::string name = "libnccl-profiler.so";
  if (void* library = open_library(name)) return library;
  const size_t folder = nccl.path.rfind('/') + 1;
  if (void* library = folder > 0 ? open_library(nccl.path.substr(0, folder) + name) : nullptr) {
    return library;
  }
  const char* chosen = std::getenv("NCCL_NET_PLUGIN");
  for (const std::string& path :
       {loaded_module_named("libnccl-net"), std::string(chosen != nullptr ? chosen : "")}) {
    void* library = path.empty() ? nullptr : find_loaded_library(path.c_str());
    if (is_profiler(library)) return library;
    if (library != nullptr) release_library(library);
  }
  return nullptr;
}

}  // namespace cutrace
