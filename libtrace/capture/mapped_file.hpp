#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace cutrace {

// One range of addresses, backed by a file for as long as that works and by memory after that.
//
// It holds no descriptor, because the program may close or reuse any of them: each growth opens the
// file by its absolute path and checks that it is still the same file. Disk space is reserved
// before it is touched, so a full disk is an error and not a SIGBUS.
class MappedFile {
 public:
  // Creates `folder/stem.cutrace`, or `stem.N.cutrace` if that exists. `folder` is absolute.
  // Throws std::bad_alloc only if there is no address space either.
  MappedFile(const std::string& folder, const std::string& stem, uint64_t capacity);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  // Makes the first `bytes` usable. False only if neither disk nor memory can be had.
  bool reserve(uint64_t bytes);

  // Swaps the file for blank memory, which also drops the lock.
  void disown();

  // Whether `path()` still names this file. Warns, once, if it does not.
  bool check_still_there();

  std::byte* data() const { return data_; }
  const std::string& path() const { return path_; }  // empty if no file could be made
  bool on_disk() const { return on_disk_; }          // all that is reserved is in the file
  bool locked() const { return locked_; }

 private:
  void create(const std::string& folder, const std::string& stem);
  int grow_file(uint64_t bytes);
  bool use_memory_from(uint64_t offset);
  void warn_once(const std::string& problem, int error);

  std::byte* data_ = nullptr;
  uint64_t capacity_;
  uint64_t usable_ = 0;
  std::string path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  bool on_disk_ = false;
  bool locked_ = false;
  bool warned_ = false;
};

// Takes the page faults of a range in one go, which is several times cheaper. Only a hint.
void populate(void* begin, size_t bytes);

}  // namespace cutrace
