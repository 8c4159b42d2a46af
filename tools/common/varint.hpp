#pragma once

#include <cstdint>
#include <string>

namespace cutrace {

// Seven bits to a byte, lowest first. Every byte but the last has its top bit set.
inline void put_number(std::string& bytes, uint64_t value) {
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  bytes += static_cast<char>(value);
}

}  // namespace cutrace
