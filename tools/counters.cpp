// `counters` and `lines`: each runs a command, and reports on the captures that it leaves.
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

struct Finished {
  int status = 0;
  std::vector<std::string> captures{};
};

Finished run_for(const std::string& verb, RunOptions run, const decltype(run.variables)& own) {
  if (run.command.empty())
    throw UsageError(verb + " needs a command, as in: cutrace " + verb + " -- ./app");
  for (const auto& [name, value] : own) run.variables[name] = value;
  std::string& folder = run.variables["CUTRACE_OUTPUT"];
  if (folder.empty()) folder = default_capture_folder();
  const std::set<std::string> earlier = capture_files(folder);
  Finished finished{status_of_traced(run)};
  std::ranges::set_difference(capture_files(folder), earlier,
                              std::back_inserter(finished.captures));
  return finished;
}

}  // namespace

int counters(const CountersOptions& options) {
  const auto [status, captures] =
      run_for("counters", options.run, {{"CUTRACE_COUNTERS", "1"}, {"CUTRACE_MODE", "full"}});
  ReportOptions shown;
  shown.format = options.format;
  bool all_counted = true, any_counted = false;
  for (const std::string& file : captures) {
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

// The rest of the capture is that of `light`, which gives each kernel its time and its callers.
int lines(const CountersOptions& options) {
  const auto [status, captures] = run_for("lines", options.run,
                                          {{"CUTRACE_KERNEL_LINES", "1"},
                                           {"CUTRACE_MODE", "light"},
                                           {"CUTRACE_PROBE", "1"},
                                           {"CUTRACE_SUMMARY", "0"}});
  ReportOptions shown;
  shown.format = options.format;
  if (options.format == "text") shown.tables = {"kernel-lines"};
  bool has_problem = false;
  for (const std::string& file : captures) {
    const Capture capture = read_capture_file(file);
    const auto& sampling = capture.rows<KernelSamplingBlock>();
    const bool has_failed =
        sampling.empty() ? !capture.mode_reason.empty() : sampling.front().problem != 0;
    has_problem |= has_failed;
    if (has_failed || !capture.rows<KernelLineBlock>().empty()) shown.input.paths.push_back(file);
  }
  if (shown.input.paths.empty()) {
    say("no kernel was sampled; check --kernel, and that the program runs kernels");
    return status != 0 ? status : exit_failed;
  }
  const int reported = report(shown);
  if (options.format == "text" && !has_problem) {
    say("for the source with its samples: cutrace report " + printable(shown.input.paths.front()) +
        " -o lines.html");
  }
  return status != 0 ? status : has_problem ? exit_failed : reported;
}

}  // namespace cutrace
