// A process's command line as a capture keeps it: each word ends in a NUL, as in /proc.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

inline constexpr size_t max_command_bytes = 4096;

// For people to read, with a space between the words.
inline std::string command_as_text(std::string_view kept) {
  std::string text(kept.substr(0, kept.find_last_not_of('\0') + 1));
  std::replace(text.begin(), text.end(), '\0', ' ');
  return text;
}

// To run it again. There are none if its end was cut off, or the program wrote a title over it.
inline std::vector<std::string_view> words_of_command(std::string_view kept) {
  constexpr std::string_view padding("\0\0\0", 3);
  if (kept.size() >= max_command_bytes || !kept.ends_with('\0') || kept.ends_with(padding)) {
    return {};
  }
  std::vector<std::string_view> words;
  while (!kept.empty()) {
    words.push_back(kept.substr(0, kept.find('\0')));
    kept.remove_prefix(words.back().size() + 1);
  }
  return words;
}

}  // namespace cutrace
