#include "tools/launch.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

// It becomes the command, so signals, the terminal and the exit status need no passing on.
int run(const RunOptions& options) {
  if (options.command.empty()) throw UsageError("run needs a command, as in: cutrace run -- ./app");
  return exec_traced(options.command, options.variables);
}

}  // namespace cutrace
