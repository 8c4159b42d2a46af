#include "tools/launch.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "settings/output_folder.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

void prepend(const char* variable, const std::string& item) {
  const char* old = std::getenv(variable);
  setenv(variable, (old != nullptr && *old != '\0' ? item + ':' + old : item).c_str(), 1);
}

void preload(const fs::path& library) {
  const char* old = std::getenv("LD_PRELOAD");
  if (old != nullptr && std::strstr(old, "libcutrace.so") != nullptr) return;
  if (library.string().find(':') != std::string::npos) {
    throw std::runtime_error("the dynamic linker cannot preload " + library.string() +
                             ", whose path has a colon; move it");
  }
  // LD_PRELOAD splits at spaces, but the search path does not.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
  prepend("LD_PRELOAD", has_space ? library.filename() : library);
}

}  // namespace

std::string find_library() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = (folder / CUTRACE_BIN_TO_LIB).lexically_normal();
  for (const fs::path& candidate : {folder, installed}) {
    if (fs::exists(candidate / "libcutrace.so")) return candidate / "libcutrace.so";
  }
  throw std::runtime_error("found no libcutrace.so in " + folder.string() + " or " +
                           installed.string() + "; build or install cutrace again");
}

int exec_traced(const std::vector<std::string>& command,
                const std::map<std::string, std::string>& variables) {
  preload(find_library());
  for (const auto& [name, value] : variables) {
    // The command may start its CUDA processes from another folder.
    std::string anchored = value;
    if (name == "CUTRACE_OUTPUT") anchored = anchor_output(value, fs::current_path(), getenv);
    if (name == "CUTRACE_CUPTI" && value.find('/') != value.npos) anchored = fs::absolute(value);
    if (!value.empty()) setenv(name.c_str(), anchored.c_str(), 1);
  }
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  std::cerr << "cutrace: cannot run " << printable(command[0]) << ": " << std::strerror(error)
            << '\n';
  return error == ENOENT ? 127 : 126;
}

}  // namespace cutrace
