#include "support/descriptor.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>

#include <charconv>
#include <cstring>

namespace cutrace {
namespace {

constexpr unsigned close_range_unshare = 2;

void close_all_listed_in(const Descriptor& folder) {
  alignas(dirent64) char entries[4096];
  long bytes = 0;
  while ((bytes = syscall(SYS_getdents64, folder.number(), entries, sizeof entries)) > 0) {
    for (long at = 0; at < bytes;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(entries + at);
      int number = folder.number();
      std::from_chars(entry.d_name, entry.d_name + std::strlen(entry.d_name), number);
      if (number != folder.number()) syscall(SYS_close, number);
      at += entry.d_reclen;
    }
  }
}

}  // namespace

int take_own_descriptors() {
  if (syscall(close_range_call, 0U, ~0U, close_range_unshare) != 0) {
    // The copies must be closed, or a pipe that the program closes would stay open.
    const char* listing = "/proc/thread-self/fd";
    if (access(listing, R_OK) != 0 || syscall(SYS_unshare, CLONE_FILES) != 0) return errno;
    syscall(SYS_close, 0);  // the table may be full
    close_all_listed_in(Descriptor::open(listing, O_RDONLY | O_DIRECTORY));
  }
  has_own_descriptors = true;
  return 0;
}

Descriptor Descriptor::open(const char* path, int flags) {
  return Descriptor(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0));
}

Descriptor Descriptor::failed(int error) {
  Descriptor none;
  none.number_ = -error;
  return none;
}

}  // namespace cutrace
