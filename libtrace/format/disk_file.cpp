#include "format/disk_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <utility>

#include "format/layout.hpp"

namespace cutrace {
namespace {

constexpr int max_name_attempts = 100'000;
constexpr int open_flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;
constexpr int read_write = PROT_READ | PROT_WRITE;

size_t page_bytes() { return static_cast<size_t>(getpagesize()); }

int error_unless(bool succeeded) { return succeeded ? 0 : errno; }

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
  int error = 0;
  do {
    error = posix_fallocate(descriptor, static_cast<off_t>(from), static_cast<off_t>(to - from));
  } while (error == EINTR);
  return error;
}

// A file that was emptied, and so caused a fault, may have been filled with something else since.
bool is_capture_of_this_process(int descriptor) {
  char magic[sizeof capture_magic] = {};
  pid_t pid = 0;
  return pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
         std::memcmp(magic, capture_magic, sizeof magic) == 0 &&
         pread(descriptor, &pid, sizeof pid, offsetof(FileHeader, pid)) == sizeof pid &&
         pid == getpid();
}

}  // namespace

int DiskFile::create(const std::string& folder, const std::string& stem) {
  const int folder_error = make_folders(folder);
  const std::string base = (folder == "/" ? "" : folder) + '/' + stem;
  int descriptor = -1;
  for (int n = 0; n < max_name_attempts; ++n) {
    const std::string path = base + (n == 0 ? "" : '.' + std::to_string(n)) + ".cutrace";
    path_[path.copy(path_, sizeof path_ - 1)] = '\0';
    descriptor = open(path.c_str(), open_flags | O_CREAT | O_EXCL, 0600);
    if (descriptor >= 0 || errno != EEXIST) break;
  }
  if (descriptor < 0) return errno == ENOENT && folder_error != 0 ? folder_error : errno;
  struct stat status {};
  void* page = fstat(descriptor, &status) == 0
                   ? mmap(nullptr, page_bytes(), PROT_NONE, MAP_SHARED, descriptor, 0)
                   : MAP_FAILED;
  const int error = error_unless(page != MAP_FAILED);
  if (error == 0) {
    // The mapping keeps the open file, and so this lock, until the process exits, execs or dies.
    locked_ = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    page_ = page;
    device_ = status.st_dev;
    inode_ = status.st_ino;
  } else {
    unlink(path_);
  }
  close(descriptor);
  return error;
}

int DiskFile::check_path(const char* path) const {
  struct stat status {};
  if (lstat(path, &status) != 0) return errno;
  return status.st_dev == device_ && status.st_ino == inode_ ? 0 : ESTALE;
}

int DiskFile::find() {
  if (page_ == nullptr) return ENOENT;
  const int error = check_path(path_);
  if (error == 0) return 0;
  char link[64] = "/proc/self/map_files/";
  const auto begin = reinterpret_cast<uintptr_t>(page_);
  char* end = std::to_chars(link + std::strlen(link), std::end(link) - 2, begin, 16).ptr;
  *end++ = '-';
  std::to_chars(end, std::end(link) - 1, begin + page_bytes(), 16);
  const ssize_t length = readlink(link, moved_to_, sizeof moved_to_ - 1);
  if (length < 0) return error;
  moved_to_[length] = '\0';
  if (check_path(moved_to_) != 0) return error;
  std::memcpy(path_, moved_to_, static_cast<size_t>(length) + 1);
  return 0;
}

// The file may move again at any moment.
Descriptor DiskFile::open_again() {
  int error = 0;
  for (int tries = 0; tries < 16; ++tries) {
    error = find();
    Descriptor file = error == 0 ? Descriptor::open(path_, open_flags) : Descriptor::failed(error);
    if (!file) {
      error = file.error();
      if (error != ENOENT && error != ESTALE && error != EINTR) break;
      continue;
    }
    struct stat status {};
    if (syscall(SYS_fstat, file.number(), &status) == 0 && status.st_dev == device_ &&
        status.st_ino == inode_) {
      return file;
    }
    error = ESTALE;
  }
  return Descriptor::failed(error);
}

int DiskFile::map(std::byte* address, uint64_t bytes) {
  const Descriptor file = open_again();
  if (!file) return file.error();
  return error_unless(mmap(address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file.number(), 0) !=
                      MAP_FAILED);
}

int DiskFile::grow(uint64_t from, uint64_t to) {
  // Passing the limit would raise SIGXFSZ, which kills the program.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur) return EFBIG;
  const Descriptor file = open_again();
  // This needs no descriptor, but reserves no space.
  if (file.error() == EMFILE || file.error() == ENFILE) {
    return error_unless(truncate(path_, static_cast<off_t>(to)) == 0);
  }
  return file ? allocate(file.number(), from, to) : file.error();
}

int DiskFile::map_privately(std::byte* address, uint64_t bytes, uint32_t flag) {
  const Descriptor file = open_again();
  if (!file) return file.error();
  const int descriptor = file.number();
  int error = lseek(descriptor, 0, SEEK_END) >= static_cast<off_t>(bytes) ? 0 : ESTALE;
  uint32_t flags = 0;
  constexpr off_t at = offsetof(FileHeader, flags);
  if (error == 0 && is_capture_of_this_process(descriptor) &&
      pread(descriptor, &flags, sizeof flags, at) == sizeof flags) {
    flags |= flag;
    // On such a disk this may well fail too, and the file then reads as cut short.
    [[maybe_unused]] const ssize_t written = pwrite(descriptor, &flags, sizeof flags, at);
  }
  if (error == 0) {
    error = error_unless(mmap(address, bytes, read_write, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                              descriptor, 0) != MAP_FAILED);
  }
  return error;
}

void DiskFile::remove() {
  if (find() == 0) unlink(path_);
  let_go();
}

void DiskFile::let_go() {
  if (void* page = std::exchange(page_, nullptr)) munmap(page, page_bytes());
  locked_ = false;
}

}  // namespace cutrace
