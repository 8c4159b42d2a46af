#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "read/reader.hpp"
#include "tools/common/inputs.hpp"
#include "tools/common/terminal.hpp"
#include "tools/launch.hpp"

namespace cutrace {
namespace {

std::set<std::string> capture_files(const std::string& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".cutrace") files.insert(entry.path().lexically_normal());
  }
  return files;
}

// As a shell gives it. The terminal's Ctrl-C reaches the command, and what was counted is reported.
int status_of_traced(const RunOptions& options) {
  find_library();
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot start a process; raise the limit on them");
  if (child == 0) _exit(exec_traced(options.command, options.variables));
  const auto before = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  waitpid(child, &status, 0);
  std::signal(SIGINT, before);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int counters(const CountersOptions& options) {
  RunOptions run = options.run;
  if (run.command.empty())
    throw UsageError("counters needs a command, as in: cutrace counters -- ./app");
  run.variables["CUTRACE_COUNTERS"] = "1";
  run.variables["CUTRACE_MODE"] = "full";
  std::string& folder = run.variables["CUTRACE_OUTPUT"];
  if (folder.empty()) folder = default_capture_folder();
  const std::set<std::string> earlier = capture_files(folder);
  const int status = status_of_traced(run);

  ReportOptions shown;
  shown.format = options.format;
  bool all_counted = true, any_counted = false;
  for (const std::string& file : capture_files(folder)) {
    if (earlier.contains(file)) continue;
    const Capture capture = read_capture_file(file);
    if (!capture.has_flag(flag_counters)) continue;
    if (!capture.counters.empty() || !capture.mode_reason.empty())
      shown.input.paths.push_back(file);
    for (const CountersBlock& launch : capture.counters) {
      all_counted &= launch.problem == 0;
      any_counted = true;
    }
  }
  if (shown.input.paths.empty()) {
    say("no kernel launch was chosen; check --kernel and --skip. NCCL's kernels, and those inside "
        "graphs, are not counted");
  }
  const int reported = shown.input.paths.empty() ? exit_failed : report(shown);
  return status != 0 ? status : any_counted && all_counted ? reported : exit_failed;
}

}  // namespace cutrace
