#include "preload/environment.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "analysis/text.hpp"
#include "preload/launchers.hpp"
#include "support/dynamic_linker.hpp"
#include "support/standard_error.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

std::string absolute(const std::string& path) {
  if (path.starts_with('/')) return path;
  char folder[PATH_MAX];
  // Creating a file in a deleted folder fails, with a warning that names this.
  const std::string base = getcwd(folder, sizeof folder) != nullptr ? folder : "/proc/self/cwd";
  return path.empty() || path == "." ? base : base + '/' + path;
}

std::string command_line() {
  const NoCancellation no_cancellation;
  std::string command(4096, '\0');
  const int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return program_invocation_name;
  const ssize_t length = read(descriptor, command.data(), command.size());
  close(descriptor);
  command.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
  command.erase(command.find_last_not_of('\0') + 1);
  std::replace(command.begin(), command.end(), '\0', ' ');
  return command;
}

}  // namespace

const Environment& environment() {
  // No lock, so nothing can be left held across a fork. The loser of a race drops its copy.
  static constinit std::atomic<const Environment*> cached{nullptr};
  const Environment* known = cached.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  remember_standard_error();
  Settings settings = read_settings([](const char* name) { return std::getenv(name); });
  set_log_level(settings.log_level);
  std::string folder = absolute(settings.output);
  const auto* fresh =
      new Environment{std::move(settings), absolute(""), std::move(folder), locale_is_utf8()};
  if (cached.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

RecorderOptions recorder_options() {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  // The mode becomes `full` once CUPTI has started.
  RecorderOptions options{environment().folder,
                          program_invocation_short_name,
                          command_line(),
                          host,
                          environment().settings.max_size,
                          Mode::light,
                          environment().settings.window};
  describe_job(options);
  return options;
}

bool is_preloaded() {
  return find_symbol(find_loaded_library(nullptr), "cutrace_attach") != nullptr;
}

void attract_nvtx() {
  // The C library's own: bash exports a setenv that is not ready before its main has begun.
  const auto set = reinterpret_cast<decltype(&setenv)>(find_symbol(RTLD_NEXT, "setenv"));
  const std::string path = own_module().path;
  if (set != nullptr && !path.empty()) set("NVTX_INJECTION64_PATH", absolute(path).c_str(), 0);
}

bool launches_block() {
  const char* value = std::getenv("CUDA_LAUNCH_BLOCKING");
  return value != nullptr && std::strtol(value, nullptr, 10) == 1;
}

std::string other_tool() {
  const char* injected = std::getenv("CUDA_INJECTION64_PATH");
  if (injected == nullptr || *injected == '\0' || file_name(injected).starts_with("libcutrace")) {
    return {};
  }
  return "another tool (" + printable(file_name(injected)) +
         ") is attached to CUDA; run without it for GPU times";
}

}  // namespace cutrace
