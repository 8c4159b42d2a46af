#pragma once

#include <sys/types.h>

#include <climits>
#include <cstddef>
#include <cstdint>
#include <string>

#include "support/descriptor.hpp"

namespace cutrace {

// A capture's file, followed wherever it is moved.
//
// It holds no descriptor, because the program may close or reuse any of them. It holds one mapped
// page instead, which keeps the file's lock, and through which the kernel tells its present path.
// After create(), nothing here allocates or takes a lock, so a signal handler may use it.
class DiskFile {
 public:
  DiskFile() = default;
  ~DiskFile() { let_go(); }
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;

  // Each returns 0, or the error.

  // Makes `folder/stem.cutrace`, or `stem.N.cutrace` if that exists. `folder` is absolute.
  int create(const std::string& folder, const std::string& stem);
  // With no access yet, and past its end.
  int map(std::byte* address, uint64_t bytes);
  int grow(uint64_t from, uint64_t to);
  // Maps it there anew so that stores no longer reach it, and leaves `flag` in its header.
  int map_privately(std::byte* address, uint64_t bytes, uint32_t flag);
  // Brings `path()` up to date.
  int find();

  void remove();
  void let_go();

  const char* path() const { return path_; }
  bool is_locked() const { return locked_; }

 private:
  int check_path(const char* path) const;
  Descriptor open_again();

  char path_[PATH_MAX] = {}, moved_to_[PATH_MAX] = {};
  void* page_ = nullptr;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  bool locked_ = false;
};

}  // namespace cutrace
