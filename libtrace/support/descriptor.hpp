// Descriptors for a thread that has a table of its own. Its numbers mean other files to the rest of
// the process. Sanitizers and I/O libraries track the C library's calls by number, so none is used.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <utility>

namespace cutrace {

inline constexpr long close_range_call = 436;  // on every architecture, from Linux 5.9

// Gives the calling thread an empty table. Returns 0, or the error.
int take_own_descriptors();

[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_own_descriptors = false;

class Descriptor {
 public:
  Descriptor() = default;
  // From what a system call has just returned.
  explicit Descriptor(long result) : number_(result < 0 ? -errno : static_cast<int>(result)) {}
  static Descriptor open(const char* path, int flags);
  static Descriptor failed(int error);

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -EBADF)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) syscall(SYS_close, number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }
  int error() const { return number_ < 0 ? -number_ : 0; }

  // The file's first bytes. Empty if it cannot be read.
  template <size_t Size>
  std::string_view read(char (&buffer)[Size]) const {
    const long bytes = syscall(SYS_pread64, number_, buffer, Size, 0L);
    return {buffer, bytes > 0 ? static_cast<size_t>(bytes) : 0};
  }

 private:
  int number_ = -EBADF;
};

}  // namespace cutrace
