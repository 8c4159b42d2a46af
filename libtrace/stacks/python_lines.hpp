// CPython's tables of line numbers. Each function gives the line of the instruction that lies
// `offset` bytes into the code, or 0 if the table ends before it. Any bytes are safe.
//
// An instruction with no line gets the one before. A loop's jump back can be one, and that is where
// a thread gives up the lock or collects garbage.
#pragma once

#include <cstdint>
#include <string_view>

namespace cutrace {

// 3.8 and 3.9: pairs of steps, in bytes and in lines.
inline int64_t line_by_steps(std::string_view table, int64_t line, int64_t offset) {
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    offset -= static_cast<uint8_t>(table[at]);
    if (offset < 0) break;
    line += static_cast<int8_t>(table[at + 1]);
  }
  return line;
}

// 3.10: pairs of a stretch's length and its change of line.
inline int64_t line_by_stretches(std::string_view table, int64_t line, int64_t offset) {
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const bool has_line = static_cast<int8_t>(table[at + 1]) != INT8_MIN;
    if (has_line) line += static_cast<int8_t>(table[at + 1]);
    offset -= static_cast<uint8_t>(table[at]);
    if (offset < 0) return line;
  }
  return 0;
}

// From 3.11: only an entry's first byte has its top bit set, and holds its form and length.
inline int64_t line_by_locations(std::string_view table, int64_t line, int64_t offset) {
  constexpr int first_one_line_form = 10, no_columns = 13, long_form = 14, no_line = 15;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto first = static_cast<uint8_t>(table[at]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 15;
    if (form == no_columns || form == long_form) {
      int64_t zigzag = 0;
      for (int shift = 0; shift < 36 && ++at < table.size(); shift += 6) {
        zigzag |= int64_t{table[at] & 63} << shift;
        if ((table[at] & 64) == 0) break;
      }
      line += zigzag % 2 == 0 ? zigzag / 2 : -(zigzag / 2);
    } else if (form >= first_one_line_form && form != no_line) {
      line += form - first_one_line_form;
    }
    offset -= int64_t{2} * ((first & 7) + 1);
    if (offset < 0) return line;
  }
  return 0;
}

}  // namespace cutrace
