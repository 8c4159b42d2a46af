#include <filesystem>

#include "tools/launch.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

// It becomes the command, so signals, the terminal and the exit status need no passing on.
int run(const RunOptions& options) {
  if (options.command.empty()) throw UsageError("run needs a command, as in: cutrace run -- ./app");
  std::map<std::string, std::string> variables = options.variables;
  // The command may start its CUDA processes from another folder.
  if (std::string& folder = variables["CUTRACE_OUTPUT"]; !folder.empty()) {
    folder = std::filesystem::absolute(folder);
  }
  if (std::string& cupti = variables["CUTRACE_CUPTI"]; cupti.find('/') != std::string::npos) {
    cupti = std::filesystem::absolute(cupti);
  }
  return exec_traced(options.command, variables);
}

}  // namespace cutrace
