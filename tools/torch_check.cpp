#include "tools/torch_check.hpp"

#include <cstdio>
#include <fstream>
#include <iterator>
#include <memory>

#include "support/torch_symbols.hpp"
#include "text/text.hpp"

namespace cutrace {

std::optional<TorchCheck> check_torch() {
  // The working folder is taken off the path first, so that no file in it is run.
  const char* command =
      "python3 -c 'import sys; sys.path[:] = filter(None, sys.path); import importlib.util as u; "
      "print(u.find_spec(\"torch\").submodule_search_locations[0])' </dev/null 2>/dev/null";
  const auto close = [](FILE* file) { pclose(file); };
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant
  const std::unique_ptr<FILE, decltype(close)> python(popen(command, "r"));
  char line[4096] = {};
  if (python == nullptr || std::fgets(line, sizeof line, python.get()) == nullptr)
    return std::nullopt;
  TorchCheck check{std::string(trimmed(line))};
  std::ifstream library(check.folder + "/lib/libc10.so", std::ios::binary);
  const std::string bytes{std::istreambuf_iterator<char>(library), {}};
  check.is_known = bytes.find(CUTRACE_NAME_OF(CUTRACE_TENSOR_SYMBOL)) != bytes.npos &&
                   bytes.find(CUTRACE_NAME_OF(CUTRACE_REFUSED_TENSOR_SYMBOL)) != bytes.npos;
  return check;
}

}  // namespace cutrace
