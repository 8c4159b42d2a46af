#pragma once

#include <sys/uio.h>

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

// Where a structure keeps a `T`.
template <typename T>
struct Field {
  uint32_t offset = 0;

  constexpr uint32_t end() const { return offset + uint32_t{sizeof(T)}; }
};

// The places that some work has read, and is likely to read the next time.
class Footprint {
 public:
  void add(uintptr_t address, size_t bytes);
  void clear() { places_.clear(); }

 private:
  friend class MemoryReader;
  std::vector<iovec> places_;
};

// Reads this process's memory, either in place or through the kernel. The kernel fails where a load
// would crash, but takes a system call, so whole pages are copied and serve later reads too.
class MemoryReader {
 public:
  // Each of these ends the life of all that has been read.
  void begin(bool may_vanish);
  void forget();
  // Also copies all of these places, in one system call.
  void refresh(const Footprint& footprint);

  // Empty if it cannot be read.
  std::string_view read(uintptr_t address, size_t bytes) {
    if (address == 0) return {};
    if (process_ == 0) return {reinterpret_cast<const char*>(address), bytes};
    return read_copy(address, bytes);
  }

  // 0 if it cannot be read.
  template <typename T>
  T get(uintptr_t object, Field<T> field) {
    T value{};
    const std::string_view bytes = object != 0 ? read(object + field.offset, sizeof value) : "";
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  // The same as it is now, with no copy of its page.
  uintptr_t get_alone(uintptr_t object, Field<uintptr_t> field);

  // Whether each holds now. An earlier one must vouch for a later one's address. It ends the life
  // of all that has been read.
  bool confirms(std::span<const Witness* const> witnesses);

 private:
  struct Copy {
    uintptr_t address;
    std::string_view bytes;
  };

  std::string_view read_copy(uintptr_t address, size_t bytes);
  std::string_view copy(std::span<const iovec> places);

  pid_t process_ = 0;
  std::vector<Copy> copies_;
  size_t latest_ = 0;  // the copy that served the last read
  std::deque<std::string> buffers_;
  size_t used_ = 0;  // of those
  std::vector<const Witness*> sorted_;
  Footprint witnessed_;
};

}  // namespace cutrace
