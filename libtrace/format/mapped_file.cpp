#include "format/mapped_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "format/layout.hpp"
#include "support/log.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint64_t page_multiple = uint64_t{64} << 10;  // a multiple of every page size in use
constexpr uint64_t first_size = 2 * page_multiple;
constexpr uint64_t largest_step = uint64_t{1} << 20;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

uint64_t whole_pages(uint64_t bytes) {
  return (bytes + page_multiple - 1) / page_multiple * page_multiple;
}

// Its holder never touches the range, so a fault's handler can wait for it.
class Busy {
 public:
  explicit Busy(std::atomic_flag& flag) : flag_(flag) {
    const timespec pause{0, 50'000};
    while (flag_.test_and_set(std::memory_order_acquire)) nanosleep(&pause, nullptr);
  }
  ~Busy() { flag_.clear(std::memory_order_release); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  NoCancellation no_cancellation_;
  std::atomic_flag& flag_;
};

// The range whose fault this thread last found to have been repaired by another thread.
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* tried_again_in = nullptr;

}  // namespace

// What lies past the file's end allows no access, or valgrind would fault on each word of it as it
// looks for leaks.
MappedFile::MappedFile(const std::string& folder, const std::string& stem, uint64_t capacity) {
  const NoCancellation no_cancellation;
  void* memory = mmap(nullptr, whole_pages(capacity), PROT_NONE, anonymous, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  range_ = {static_cast<std::byte*>(memory), whole_pages(capacity)};
  int error = file_.create(folder, stem);
  if (error == 0) error = file_.map(data(), range_.size());
  if (error == 0) error = extend(first_size);
  has_file_ = error == 0;
  if (has_file_) {
    catch_bus_errors(range_, *this);
    return;
  }
  file_.remove();
  backing_ = Backing::memory;
  if (!use_memory_from(0)) {
    unmap();
    throw std::bad_alloc();
  }
  warn_once("cannot create " + std::string(file_.path()), error);
}

int MappedFile::extend(uint64_t bytes) {
  if (const int error = file_.grow(file_bytes_, bytes)) return error;
  if (mprotect(data() + file_bytes_, bytes - file_bytes_, PROT_READ | PROT_WRITE) != 0)
    return errno;
  usable_ = file_bytes_ = bytes;
  return 0;
}

bool MappedFile::reserve(uint64_t bytes, uint64_t spare) {
  if (bytes + spare <= usable_) return true;
  if (bytes + spare > range_.size()) return false;
  {
    const Busy busy(busy_);
    if (backing_ != Backing::file) return bytes <= usable_;
    const uint64_t filled = std::min(bytes, file_bytes_);
    const uint64_t stepped = filled + std::min(filled / 4, largest_step);
    const int error =
        extend(std::min(whole_pages(std::max(bytes + spare, stepped)), range_.size()));
    if (error == 0) return true;
    backing_ = Backing::file_then_memory;
    use_memory_from(file_bytes_);
    growth_error_ = error;
    owes_warning_ = true;
  }
  warn_of_fault();
  return bytes <= usable_;
}

bool MappedFile::use_memory_from(uint64_t offset) {
  if (offset < range_.size() &&
      mmap(data() + offset, range_.size() - offset, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED,
           -1, 0) == MAP_FAILED) {
    return false;
  }
  usable_ = range_.size();
  return true;
}

bool MappedFile::go_blank() {
  backing_ = Backing::lost;
  file_.let_go();
  return use_memory_from(0);
}

// If the file is all there, its disk has refused a page. A private mapping of it then keeps every
// figure, with no copy for other threads' stores to miss.
bool MappedFile::repair() noexcept {
  const Busy busy(busy_);
  owes_warning_ = true;
  if (backing_ == Backing::lost) return usable_ == range_.size();
  if (backing_ == Backing::memory) return std::exchange(tried_again_in, this) != this || go_blank();
  if (file_.map_privately(data(), file_bytes_, flag_file_short) != 0) return go_blank();
  if (backing_.exchange(Backing::memory) == Backing::file) use_memory_from(file_bytes_);
  return true;
}

void MappedFile::lose() {
  const Busy busy(busy_);
  if (backing_ == Backing::lost) return;
  owes_warning_ = true;
  go_blank();
}

void MappedFile::disown() {
  busy_.clear();
  warned_ = true;
  if (!range_.empty()) go_blank();
}

void MappedFile::unmap() {
  stop_catching_bus_errors(*this);
  file_.let_go();
  if (!range_.empty()) munmap(data(), range_.size());
  range_ = {};
}

void MappedFile::warn_of_fault() {
  // A thread with descriptors of its own has no standard error, so it leaves this to the next.
  if (has_own_descriptors || !owes_warning_.exchange(false)) return;
  std::string path;
  {
    const Busy busy(busy_);
    path = file_.path();
  }
  if (growth_error_ != 0) return warn_once("cannot grow " + path, growth_error_);
  warn_once(is_lost() ? path +
                            " was emptied or overwritten, or its disk failed; the program goes "
                            "on, but the rest of its run is not recorded"
                      : "the disk takes no more of " + path +
                            "; only the exit summary will be complete. Set CUTRACE_OUTPUT to a "
                            "local folder with free space and quota");
}

std::string MappedFile::present_path() {
  if (!has_file_ || is_lost()) return {};
  int error = 0;
  std::string path;
  {
    const Busy busy(busy_);
    error = file_.find();
    path = file_.path();
  }
  if (error != 0) warn_once("lost " + path, error);
  return error == 0 ? path : "";
}

void MappedFile::warn_once(const std::string& problem) {
  if (!warned_.exchange(true)) log(LogLevel::warn, problem);
}

void MappedFile::warn_once(const std::string& problem, int error) {
  warn_once(problem + ": " + error_text(error) +
            "; only the exit summary will be complete. Set CUTRACE_OUTPUT to a writable local "
            "folder with free space");
}

void populate(void* begin, size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, from Linux 5.14
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(begin) % static_cast<uintptr_t>(getpagesize());
  madvise(static_cast<char*>(begin) - offset, offset + bytes, populate_write);
}

}  // namespace cutrace
