#include "analysis/line_requests.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/common/terminal.hpp"

int main(int argc, char** argv) {
  using namespace cutrace;
  try {
    if (argc == 2 && std::string_view(argv[1]) == look_up_flag) return look_up_lines();
    return CommandLine().dispatch(argc, argv);
  } catch (const UsageError& error) {
    say(std::string(error.what()) + "; see cutrace --help");
    return exit_usage;
  } catch (const std::exception& error) {
    say(error.what());
    return exit_failed;
  }
}
