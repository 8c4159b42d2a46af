// What the verbs read and write.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

struct Inputs {
  std::vector<std::string> files;
  std::vector<std::string> problems;  // folders that gave nothing
};

// A folder stands for the captures in it. No path stands for the newest capture in CUTRACE_OUTPUT
// or the working folder.
Inputs find_captures(const std::vector<std::string>& paths);

// To standard output if `path` is empty or "-". A file is replaced whole or not at all, and a
// capture never. Throws on failure.
void write_output(const std::string& path, std::string_view text);

}  // namespace cutrace
