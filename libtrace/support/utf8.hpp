#pragma once

#include <cstdint>
#include <string>

namespace cutrace {

inline void append_utf8(std::string& text, uint32_t point) {
  if (point > 0x10ffff) point = 0xfffd;
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(leads[more] | point >> 6 * more);
  for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | (point >> 6 * i & 0x3f));
}

}  // namespace cutrace
