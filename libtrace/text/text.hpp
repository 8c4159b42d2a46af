// Numbers, names and tables for a terminal. Nothing here depends on the program's locale settings.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

struct Style {
  static constexpr size_t never_wraps = 2000;  // as a width, for text that a browser lays out

  bool unicode = false;
  size_t width = 80;
  bool color = false;
};

// By LC_ALL, LC_CTYPE and LANG.
bool locale_is_utf8();

std::string format_fixed(double value, int decimals);
std::string format_count(uint64_t count);                    // 12,345
std::string format_hex(uint64_t number);                     // 0x1a0
std::string format_bytes(uint64_t bytes);                    // 64 MiB
std::string format_share(double part, double whole);         // 99.5%
std::string format_duration(double ns, const Style& style);  // 9.55 ms

inline std::string format_duration(uint64_t ns, const Style& style) {
  return format_duration(static_cast<double>(ns), style);
}

inline std::string format_share(uint64_t part, uint64_t whole) {
  return format_share(static_cast<double>(part), static_cast<double>(whole));
}

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

// "1 call", "2 calls".
std::string counted(uint64_t count, std::string_view one, std::string_view many);

// Control characters and invalid UTF-8 become \xNN, so that no name can drive the terminal.
std::string printable(std::string_view text);

// Outside a UTF-8 locale, every byte that is not ASCII becomes \xNN too.
std::string in_alphabet(std::string_view text, const Style& style);

// Bold, where the style has colour. Apply it last: it adds bytes that take no columns.
std::string emphasised(std::string_view text, const Style& style);

// Printable, and at most `width` columns.
std::string cut_to(std::string_view raw, size_t width);
// The same for a source line, which gives up its folders first, and its number last.
std::string cut_site(std::string_view site, size_t width);

// A name that is not a mangled one comes back as it is.
std::string demangle(const std::string& symbol);

// As cut_to, for a C++ name. It keeps the function's name and its most telling template arguments,
// and puts "..." for each stretch that it leaves out. Among other names, use ShortNames.
std::string shorten_name(std::string_view name, size_t width);

// "fill" for "void ops::fill<int>(int*)".
std::string base_name(std::string_view name);

// As one printable word for a POSIX shell. If any of it may be printed as \xNN, it is in $'...',
// where the shell turns that back.
std::string shell_word(std::string_view text);

// How many columns a terminal gives a character that is not ASCII. The command puts Unicode's table
// here. The preloaded library has none, and needs none: the exit summary aligns only text of its
// own, in which each character takes one column.
inline size_t (*character_columns)(char32_t) = [](char32_t) -> size_t { return 1; };

size_t columns_of(std::string_view text);

// A byte of UTF-8 that begins no character.
inline bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

using Lines = std::vector<std::string>;

inline void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

// With a blank line before it, unless it is empty.
inline void append_paragraph(Lines& lines, const Lines& paragraph) {
  if (!paragraph.empty()) lines.emplace_back();
  append(lines, paragraph);
}

std::string joined(const Lines& lines);

// Lines after the first are indented by two spaces more than it.
Lines wrap(std::string_view text, const Style& style, size_t indent = 0);

// The first row is the heading. The column `names` is set left and shortened until the table fits;
// the others are set right. Without `shorten`, its names are told apart from each other.
using Rows = std::vector<std::vector<std::string>>;
using Shortener = std::function<std::string(std::string_view name, size_t width)>;
Lines table(Rows rows, const Style& style, size_t names = 0, const Shortener& shorten = {});

}  // namespace cutrace
