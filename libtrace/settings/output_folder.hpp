// CUTRACE_OUTPUT, in which %q{NAME} stands for the value of that environment variable.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cutrace {

// getenv, or a stand-in for it.
using Variables = std::function<const char*(const char*)>;

struct OutputFolder {
  std::string path;                // a variable that is unset or empty stands as its own name
  std::vector<std::string> unset;  // those variables
  std::string settled;             // the folder that holds it whatever they are set to
};

OutputFolder expand_output(std::string_view setting, const Variables& variable);

// The setting, made to mean the same in any working folder. Its variables are left in it, since
// each process has its own.
std::string anchor_output(const std::string& setting, const std::string& working_folder,
                          const Variables& variable);

}  // namespace cutrace
