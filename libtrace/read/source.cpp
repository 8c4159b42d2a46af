#include "read/source.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "format/shared_field.hpp"

namespace cutrace {

bool MemorySource::read(uint64_t offset, void* out, size_t bytes) {
  if (offset > size() || bytes > size() - offset) return false;
  load_words(out, bytes_.data() + offset, bytes);
  return true;
}

// O_NONBLOCK, so that opening a FIFO does not wait for a writer.
FileSource::FileSource(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) {
  if (descriptor_ < 0) throw CaptureError(std::strerror(errno));
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    throw CaptureError("not a regular file");
  }
}

FileSource::~FileSource() { close(descriptor_); }

uint64_t FileSource::size() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

bool FileSource::read(uint64_t offset, void* out, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done, bytes - done,
                              static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    done += static_cast<size_t>(got);
  }
  return true;
}

bool FileSource::is_locked() const {
  if (flock(descriptor_, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(descriptor_, LOCK_UN);
  return false;
}

}  // namespace cutrace
