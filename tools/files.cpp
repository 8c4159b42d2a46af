#include "tools/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <set>
#include <system_error>

#include "capture/layout.hpp"
#include "capture/source.hpp"
#include "preload/settings.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> captures_in(const std::string& folder,
                                     std::vector<std::string>& problems) {
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".cutrace") files.push_back(entry.path().lexically_normal());
  }
  if (files.empty()) {
    problems.push_back(
        folder + ": " +
        (error ? error.message() : "no captures here; make one with cutrace run -- CMD"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

bool is_capture(const std::string& path) {
  try {
    char magic[sizeof capture_magic];
    return FileSource(path).read(0, magic, sizeof magic) &&
           std::memcmp(magic, capture_magic, sizeof magic) == 0;
  } catch (const CaptureError&) {
    return false;
  }
}

// Returns 0, or the error. Closes the descriptor, which may be the -1 of a failed open.
int write_and_close(int descriptor, std::string_view text) {
  if (descriptor < 0) return errno;
  int error = 0;
  while (!text.empty() && error == 0) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) text.remove_prefix(static_cast<size_t>(written));
    if (written < 0 && errno != EINTR) error = errno;
  }
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

int replace_file(const std::string& path, std::string_view text) {
  std::error_code failure;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), failure);
  if (failure) return failure.value();
  const std::string draft =
      target.parent_path() / (".cutrace-" + std::to_string(getpid()) + ".tmp");
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(descriptor, old.st_mode & 0777);
  int error = write_and_close(descriptor, text);
  if (error == 0 && rename(draft.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) unlink(draft.c_str());
  return error;
}

}  // namespace

Inputs find_captures(const std::vector<std::string>& paths) {
  Inputs inputs;
  std::error_code error;
  if (paths.empty()) {
    const std::string folder = read_settings([](const char* name) { return getenv(name); }).output;
    const auto files = captures_in(folder.empty() ? "." : folder, inputs.problems);
    const auto newest = std::max_element(files.begin(), files.end(), [&](auto& a, auto& b) {
      return fs::last_write_time(a, error) < fs::last_write_time(b, error);
    });
    if (newest != files.end()) inputs.files.push_back(*newest);
  }
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    for (std::string& file :
         fs::is_directory(path, error) ? captures_in(path, inputs.problems) : std::vector{path}) {
      const fs::path real = fs::canonical(file, error);
      if (error || seen.insert(real).second) inputs.files.push_back(std::move(file));
    }
  }
  return inputs;
}

void write_output(const std::string& path, std::string_view text) {
  const bool to_stdout = path.empty() || path == "-";
  std::error_code ignored;
  int error = 0;
  if (to_stdout) {
    error = write_and_close(dup(STDOUT_FILENO), text);
  } else if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    error = write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), text);  // a device or a pipe
  } else if (is_capture(path)) {
    throw std::runtime_error(path +
                             " is a capture, and will not be overwritten; choose another name");
  } else {
    error = replace_file(path, text);
  }
  if (error != 0) {
    throw std::runtime_error("cannot write " + (to_stdout ? "to standard output" : path) + ": " +
                             std::strerror(error));
  }
}

}  // namespace cutrace
