#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

// What some memory held. Its first word says whether the rest can be read.
struct Witness {
  uintptr_t address = 0;
  std::string bytes;
};

// Reads this process's memory, either in place or through the kernel. The kernel fails where a load
// would crash, but takes a system call, so whole pages are copied and serve later reads too.
class MemoryReader {
 public:
  // Ends the life of all that has been read.
  void begin(bool may_vanish) {
    process_ = may_vanish ? getpid() : 0;
    used_ = 0;
  }

  // Empty if it cannot be read.
  std::string_view read(uintptr_t address, size_t bytes) {
    if (address == 0) return {};
    if (process_ == 0) return {reinterpret_cast<const char*>(address), bytes};
    for (size_t i = used_; i-- > 0;) {
      if (copies_[i].holds(address, bytes)) return copies_[i].view(address, bytes);
    }
    if (used_ == copies_.size()) copies_.emplace_back();
    Copy& copy = copies_[used_];
    copy.address = address / page * page;
    copy.bytes.resize((address % page + bytes + page - 1) / page * page);
    const iovec to{copy.bytes.data(), copy.bytes.size()};
    const iovec from{reinterpret_cast<void*>(copy.address), to.iov_len};
    if (process_vm_readv(process_, &to, 1, &from, 1, 0) != static_cast<ssize_t>(to.iov_len))
      return {};
    ++used_;
    return copy.view(address, bytes);
  }

  // Whether each still holds. An earlier one must vouch for a later one's address. At most 1,024.
  bool confirms(std::span<const Witness* const> witnesses) {
    if (process_ == 0) {
      return std::all_of(witnesses.begin(), witnesses.end(), [](const Witness* witness) {
        const auto* now = reinterpret_cast<const char*>(witness->address);
        return std::memcmp(now, witness->bytes.data(), sizeof(uintptr_t)) == 0 &&
               std::memcmp(now, witness->bytes.data(), witness->bytes.size()) == 0;
      });
    }
    places_.clear();
    expected_.clear();
    for (const Witness* witness : witnesses) {
      places_.push_back({reinterpret_cast<void*>(witness->address), witness->bytes.size()});
      expected_ += witness->bytes;
    }
    found_.resize(expected_.size());
    const iovec to{found_.data(), found_.size()};
    return witnesses.empty() || (process_vm_readv(process_, &to, 1, places_.data(), places_.size(),
                                                  0) == std::ssize(found_) &&
                                 found_ == expected_);
  }

 private:
  static constexpr size_t page = 4096;

  struct Copy {
    uintptr_t address = 0;
    std::string bytes;

    bool holds(uintptr_t from, size_t count) const {
      return from - address <= bytes.size() && count <= bytes.size() - (from - address);
    }
    std::string_view view(uintptr_t from, size_t count) const {
      return {bytes.data() + (from - address), count};
    }
  };

  pid_t process_ = 0;
  std::deque<Copy> copies_;
  size_t used_ = 0;
  std::vector<iovec> places_;
  std::string expected_, found_;
};

}  // namespace cutrace
