#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "format/disk_file.hpp"
#include "support/bus_errors.hpp"

namespace cutrace {

// One range of addresses, backed by a file for as long as that works and by memory after that.
// Whatever happens to the file, the range stays usable, and there is one warning.
class MappedFile final : FaultOwner {
 public:
  // Creates `folder/stem.cutrace`, or `stem.N.cutrace` if that exists. `folder` is absolute.
  // Throws std::bad_alloc only if there is no address space either.
  MappedFile(const std::string& folder, const std::string& stem, uint64_t capacity);
  ~MappedFile() { unmap(); }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  // Makes the first `bytes` usable, and `spare` more. False only if neither disk nor memory can be
  // had. The file grows in steps, but never unasked to more than a quarter past `bytes`.
  bool reserve(uint64_t bytes, uint64_t spare);

  // What was written is gone, and the file is someone else's. Goes on in blank memory.
  void lose();

  // For a forked child: the same, with no lock and no warning.
  void disown();

  // Nothing may touch the range after this.
  void unmap();

  // A signal handler cannot warn, so whoever next finds this set does.
  bool owes_warning() const { return owes_warning_.load(std::memory_order_relaxed); }
  void warn_of_fault();

  // Where the file is now, or "" if there is none. Warns if it has gone.
  std::string present_path();

  std::byte* data() const { return range_.data(); }
  uint64_t usable() const { return usable_; }
  bool on_disk() const { return backing_ == Backing::file; }  // all that is reserved
  bool is_lost() const { return backing_ == Backing::lost; }
  bool locked() const { return file_.is_locked(); }

 private:
  enum class Backing {
    file,
    file_then_memory,  // it could not grow
    memory,            // there never was one, or its disk refuses what is written
    lost,
  };

  bool repair() noexcept override;
  int extend(uint64_t bytes);
  bool use_memory_from(uint64_t offset);
  bool go_blank();
  void warn_once(const std::string& problem);
  void warn_once(const std::string& problem, int error);

  std::span<std::byte> range_;
  std::atomic<bool> owes_warning_{false}, warned_{false};
  std::atomic<int> growth_error_{0};
  std::atomic_flag busy_;  // held to change the rest, by a signal handler too
  std::atomic<Backing> backing_{Backing::file};
  std::atomic<uint64_t> usable_{0};
  uint64_t file_bytes_ = 0;
  bool has_file_ = false;
  DiskFile file_;
};

// Takes the page faults of a range in one go, which is several times cheaper. Only a hint.
void populate(void* begin, size_t bytes);

}  // namespace cutrace
