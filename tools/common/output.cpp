#include "tools/common/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "format/layout.hpp"
#include "tools/common/capture_file.hpp"
#include "tools/common/terminal.hpp"

namespace cutrace {
namespace {

std::atomic<const char*> open_draft_path{nullptr};

void remove_draft_and_die(int signal) {
  if (const char* draft = open_draft_path.load()) unlink(draft);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool is_capture(const std::string& path) {
  try {
    char magic[sizeof capture_magic];
    return open_beginning(path, sizeof magic)->read(0, magic, sizeof magic) &&
           std::memcmp(magic, capture_magic, sizeof magic) == 0;
  } catch (const CaptureError&) {
    return false;
  }
}

}  // namespace

std::string ending_of(const std::string& path) {
  return lower_case(trimmed(std::filesystem::path(path).extension().string()));
}

bool write_whole(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

Output::Output(const std::string& path) : path_(path) {
  struct stat status {};
  if (is_stdout(path)) {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);  // a device or a pipe
  } else if (is_capture(path)) {
    throw std::runtime_error(path +
                             " is a capture, and will not be overwritten; choose another name");
  } else {
    open_draft();
  }
  if (descriptor_ < 0) fail(errno);
}

void Output::open_draft() {
  std::error_code failure;
  const auto target = std::filesystem::weakly_canonical(std::filesystem::absolute(path_), failure);
  if (failure) fail(failure.value());
  target_ = target;
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, remove_draft_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  draft_ = target.parent_path() / ".cutrace-XXXXXX";
  descriptor_ = mkostemp(draft_.data(), O_CLOEXEC);
  if (descriptor_ < 0) return;
  open_draft_path = draft_.c_str();
  const mode_t mask = umask(0);
  umask(mask);
  struct stat old {};
  fchmod(descriptor_, stat(target_.c_str(), &old) == 0 ? old.st_mode & 0777 : 0666 & ~mask);
}

Output::~Output() {
  if (descriptor_ >= 0) close(descriptor_);
  if (const char* draft = open_draft_path.exchange(nullptr)) unlink(draft);
}

void Output::flush() {
  if (isatty(descriptor_) != 0) Progress::clear();
  if (!write_whole(descriptor_, buffer_)) fail(errno);
  buffer_.clear();
}

void Output::commit() {
  flush();
  if (!draft_.empty() && fsync(descriptor_) != 0 && errno != EINVAL) fail(errno);
  if (close(std::exchange(descriptor_, -1)) != 0) fail(errno);
  if (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) fail(errno);
  open_draft_path = nullptr;
}

void Output::fail(int error) const {
  throw std::runtime_error("cannot write " + (is_stdout(path_) ? "to standard output" : path_) +
                           ": " + std::strerror(error));
}

}  // namespace cutrace
