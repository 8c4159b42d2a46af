#include "session/environment.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>

#include "format/command_line.hpp"
#include "session/launchers.hpp"
#include "session/nccl_choice.hpp"
#include "support/dynamic_linker.hpp"
#include "support/own_thread.hpp"
#include "support/standard_error.hpp"
#include "support/tracer_scope.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

constexpr uint64_t default_capture_bytes = uint64_t{256} << 20;
// Where `ulimit -v` is set, all that the capture reserves is taken from the program.
constexpr uint64_t limited_capture_bytes = uint64_t{16} << 20;

const char* variable(const char* name) { return std::getenv(name); }

std::string working_folder() {
  const std::unique_ptr<char, void (*)(void*)> folder(getcwd(nullptr, 0), std::free);
  // Creating a file in a deleted folder fails, with a warning that names this.
  return folder ? folder.get() : "/proc/self/cwd";
}

std::string absolute(const std::string& path) {
  if (path.starts_with('/')) return path;
  return path.empty() ? environment().start_folder : environment().start_folder + '/' + path;
}

uint64_t capture_bytes() {
  if (environment().settings.max_size != 0) return environment().settings.max_size;
  return is_address_space_limited() ? limited_capture_bytes : default_capture_bytes;
}

std::string command_line() {
  const NoCancellation no_cancellation;
  std::string command(max_command_bytes, '\0');
  const int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return program_invocation_name;
  const ssize_t length = read(descriptor, command.data(), command.size());
  close(descriptor);
  command.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
  return command;
}

}  // namespace

const Environment& environment() {
  // No lock, so nothing can be left held across a fork. The loser of a race drops its copy.
  static constinit std::atomic<const Environment*> cached{nullptr};
  const Environment* known = cached.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  remember_standard_error();
  Settings settings = read_settings(variable);
  set_log_level(settings.log_level);
  const auto* fresh = new Environment{std::move(settings), working_folder(), locale_is_utf8()};
  if (cached.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

// Expanded this late because a worker may set its rank just before it starts CUDA.
std::string capture_folder() {
  const OutputFolder folder = expand_output(environment().settings.output, variable);
  std::string path = absolute(folder.path);
  if (path.ends_with("/.")) path.resize(std::max<size_t>(path.size() - 2, 1));
  for (const std::string& name : folder.unset) {
    log(LogLevel::warn, "CUTRACE_OUTPUT names the variable " + printable(name) +
                            ", which is not set; using " + printable(path));
  }
  return path;
}

RecorderOptions recorder_options(const std::string& folder) {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  // The mode becomes `full` once CUPTI has started.
  const Settings& settings = environment().settings;
  RecorderOptions options{
      folder, program_invocation_short_name, command_line(), host, capture_bytes(), Mode::light};
  options.window = {settings.range, settings.profiler_api, settings.delay_ns, settings.duration_ns,
                    settings.counters};
  describe_job(options);
  return options;
}

bool is_preloaded() {
  return find_symbol(find_loaded_library(nullptr), "cutrace_attach") != nullptr;
}

void pass_settings_on() {
  // The C library's own: bash exports a setenv that is not ready before its main has begun.
  const auto set = reinterpret_cast<decltype(&setenv)>(libc_dlsym()(RTLD_NEXT, "setenv"));
  const Settings& settings = environment().settings;
  const std::string library = own_module().path;
  if (settings.nvtx && !library.empty()) {
    set("NVTX_INJECTION64_PATH", absolute(library).c_str(), 0);
  }
  if (settings.nccl && !library.empty() && !nccl_files_name_plugin()) {
    set(nccl_plugin_variable, absolute(library).c_str(), 0);
  }
  const std::string output = anchor_output(settings.output, environment().start_folder, variable);
  if (output != settings.output) set("CUTRACE_OUTPUT", output.c_str(), 1);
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
