#include "tools/cli/arguments.hpp"
#include "tools/common/terminal.hpp"

int main(int argc, char** argv) {
  using namespace cutrace;
  try {
    return CommandLine().dispatch(argc, argv);
  } catch (const UsageError& error) {
    say(std::string(error.what()) + "; see cutrace --help");
    return exit_usage;
  } catch (const std::exception& error) {
    say(error.what());
    return exit_failed;
  }
}
