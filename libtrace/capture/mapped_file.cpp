#include "capture/mapped_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "support/log.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint64_t page_multiple = uint64_t{64} << 10;  // a multiple of every page size in use
constexpr uint64_t first_size = 2 * page_multiple;
constexpr uint64_t largest_step = uint64_t{1} << 20;
constexpr int max_name_attempts = 100'000;
constexpr int open_flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

uint64_t whole_pages(uint64_t bytes) {
  return (bytes + page_multiple - 1) / page_multiple * page_multiple;
}

// Returns the error of the last step that failed for a reason other than being there already.
int make_folders(const std::string& folder) {
  int error = 0;
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    if (mkdir(folder.substr(0, end).c_str(), 0777) == 0 || errno == EEXIST) {
      error = 0;
    } else if (error == 0) {
      error = errno;
    }
  }
  return error;
}

int allocate(int descriptor, uint64_t from, uint64_t to) {
  // Passing the limit would raise SIGXFSZ, which kills the program.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur) return EFBIG;
  int error = 0;
  do {
    error = posix_fallocate(descriptor, static_cast<off_t>(from), static_cast<off_t>(to - from));
  } while (error == EINTR);
  return error;
}

}  // namespace

MappedFile::MappedFile(const std::string& folder, const std::string& stem, uint64_t capacity)
    : capacity_(whole_pages(capacity)) {
  const NoCancellation no_cancellation;
  create(folder, stem);
  if (on_disk_) return;
  void* memory = mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, anonymous, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(memory);
  usable_ = capacity_;
}

MappedFile::~MappedFile() { munmap(data_, capacity_); }

void MappedFile::create(const std::string& folder, const std::string& stem) {
  const int folder_error = make_folders(folder);
  const std::string base = (folder == "/" ? "" : folder) + '/' + stem;
  std::string path;
  int descriptor = -1;
  for (int n = 0; n < max_name_attempts; ++n) {
    path = base + (n == 0 ? "" : '.' + std::to_string(n)) + ".cutrace";
    descriptor = open(path.c_str(), open_flags | O_CREAT | O_EXCL, 0600);
    if (descriptor >= 0 || errno != EEXIST) break;
  }
  if (descriptor < 0) {
    const int error = errno;
    warn_once("cannot create " + path, error == ENOENT && folder_error != 0 ? folder_error : error);
    return;
  }
  struct stat status {};
  int error = fstat(descriptor, &status) == 0 ? allocate(descriptor, 0, first_size) : errno;
  void* memory = MAP_FAILED;
  if (error == 0) {
    memory = mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    error = errno;
  }
  if (memory == MAP_FAILED) {
    unlink(path.c_str());
    warn_once("cannot size and map " + path, error);
  } else {
    // The mapping keeps the open file, and so this lock, until the process exits, execs or dies.
    locked_ = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    data_ = static_cast<std::byte*>(memory);
    usable_ = first_size;
    path_ = path;
    device_ = status.st_dev;
    inode_ = status.st_ino;
    on_disk_ = true;
  }
  close(descriptor);
}

bool MappedFile::reserve(uint64_t bytes) {
  if (bytes <= usable_) return true;
  if (bytes > capacity_) return false;
  const NoCancellation no_cancellation;
  const uint64_t step = std::min(usable_ / 4, largest_step);
  const uint64_t target = std::min(whole_pages(std::max(bytes, usable_ + step)), capacity_);
  const int error = grow_file(target);
  if (error == 0) {
    usable_ = target;
    return true;
  }
  warn_once("cannot grow " + path_, error);
  on_disk_ = false;
  return use_memory_from(usable_);
}

int MappedFile::grow_file(uint64_t bytes) {
  const int descriptor = open(path_.c_str(), open_flags);
  if (descriptor < 0) return errno;
  struct stat status {};
  const bool same =
      fstat(descriptor, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
  const int error = same ? allocate(descriptor, usable_, bytes) : ESTALE;
  close(descriptor);
  return error;
}

bool MappedFile::use_memory_from(uint64_t offset) {
  if (mmap(data_ + offset, capacity_ - offset, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1,
           0) == MAP_FAILED) {
    return false;
  }
  usable_ = capacity_;
  return true;
}

void populate(void* begin, size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, from Linux 5.14
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(begin) % static_cast<uintptr_t>(getpagesize());
  madvise(static_cast<char*>(begin) - offset, offset + bytes, populate_write);
}

void MappedFile::disown() {
  on_disk_ = false;
  use_memory_from(0);
}

bool MappedFile::check_still_there() {
  if (path_.empty()) return false;
  struct stat status {};
  const bool found = lstat(path_.c_str(), &status) == 0;
  if (found && status.st_dev == device_ && status.st_ino == inode_) return true;
  warn_once("lost " + path_, found ? ESTALE : errno);
  return false;
}

void MappedFile::warn_once(const std::string& problem, int error) {
  if (std::exchange(warned_, true)) return;
  log(LogLevel::warn, problem + ": " + std::strerror(error) +
                          "; only the exit summary will be complete. Set CUTRACE_OUTPUT to a "
                          "writable local folder with free space");
}

}  // namespace cutrace
