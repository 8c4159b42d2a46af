#include "support/standard_error.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constinit std::atomic<bool> remembered{false};
constinit std::atomic<dev_t> original_device{0};
constinit std::atomic<ino_t> original_inode{0};

bool is_original() {
  struct stat status {};
  return fstat(STDERR_FILENO, &status) == 0 && status.st_dev == original_device &&
         status.st_ino == original_inode;
}

void discard_pending(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  const timespec no_wait{};
  sigtimedwait(&set, nullptr, &no_wait);
}

}  // namespace

void remember_standard_error() {
  struct stat status {};
  if (remembered.exchange(true) || fstat(STDERR_FILENO, &status) != 0) return;
  original_device = status.st_dev;
  original_inode = status.st_ino;
}

void write_standard_error(std::string_view text) {
  remember_standard_error();
  if (!is_original()) return;
  const NoCancellation no_cancellation;
  sigset_t fatal;
  sigset_t previous;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &previous);
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      if (errno == EPIPE) discard_pending(SIGPIPE);
      if (errno == EFBIG) discard_pending(SIGXFSZ);
      break;
    }
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace cutrace
