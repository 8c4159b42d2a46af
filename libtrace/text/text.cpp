#include "text/text.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "text/short_names.hpp"

namespace cutrace {
namespace {

std::string escaped(char c) {
  constexpr const char* digits = "0123456789abcdef";
  const auto byte = static_cast<unsigned char>(c);
  return {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
}

struct Character {
  char32_t point = 0;
  size_t length = 0;  // 0 if the bytes are not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > std::min<size_t>(text.size(), 4)) return {};
  char32_t point = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return {};
    point = point << 6 | (static_cast<unsigned char>(text[i]) & 0x3fU);
  }
  constexpr char32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  if (point < smallest[length] || point > 0x10ffff || surrogate) return {};
  return {point, length};
}

// The length of the printable character at the start of `text`, or 0 if there is none.
size_t printable_length(std::string_view text) {
  const auto [point, length] = first_character(text);
  const bool is_control = point < 0x20 || (point >= 0x7f && point < 0xa0);
  const bool reorders =
      (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return is_control || reorders ? 0 : length;
}

// Removes the first character, or a byte that begins none, and returns its columns.
size_t take_character(std::string_view& text) {
  const auto [point, length] = first_character(text);
  text.remove_prefix(std::max<size_t>(length, 1));
  return length > 1 ? character_columns(point) : 1;
}

// Replaces what each outermost pair of brackets holds with dots.
std::string collapse(std::string_view text, char open, char close) {
  std::string out;
  size_t depth = 0;
  for (const char c : text) {
    if (c == close && depth > 0 && --depth == 0) out += "...";
    if (depth == 0) out += c;
    if (c == open) ++depth;
  }
  return depth == 0 ? out : std::string(text);
}

std::string three_figures(double value) {
  const double size = std::abs(value);
  return format_fixed(value, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

}  // namespace

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    const std::string_view locale = value;
    return std::any_of(locale.begin(), locale.end(), [&](const char& c) {
      const std::string_view rest(&c);
      return rest.starts_with("UTF-8") || rest.starts_with("utf8") || rest.starts_with("utf-8") ||
             rest.starts_with("UTF8");
    });
  }
  return false;
}

std::string format_fixed(double value, int decimals) {
  char buffer[64];
  const auto [end, error] = std::to_chars(std::begin(buffer), std::end(buffer), value,
                                          std::chars_format::fixed, decimals);
  return error == std::errc() ? std::string(buffer, end) : "?";
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_hex(uint64_t number) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + sizeof digits, number, 16).ptr);
}

std::string format_bytes(uint64_t bytes) {
  constexpr const char* units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
  size_t unit = 0;
  auto value = static_cast<double>(bytes);
  for (; value >= 1024 && unit + 1 < std::size(units); ++unit) value /= 1024;
  return (value == std::floor(value) ? format_fixed(value, 0) : three_figures(value)) + units[unit];
}

std::string format_share(double part, double whole) {
  const double percent = whole > 0 ? 100 * part / whole : 0;
  return format_fixed(percent, percent == 0 || percent >= 99.95 ? 0 : 1) + '%';
}

std::string format_duration(double ns, const Style& style) {
  const double size = std::abs(ns);
  if (size < 999.5) return (ns == std::floor(ns) ? format_fixed(ns, 0) : three_figures(ns)) + " ns";
  if (size < 999.5e3) return three_figures(ns / 1e3) + (style.unicode ? " µs" : " us");
  if (size < 999.5e6) return three_figures(ns / 1e6) + " ms";
  return three_figures(ns / 1e9) + " s";
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const size_t begin = text.find_first_not_of(spaces);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(spaces) + 1 - begin);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string counted(uint64_t count, std::string_view one, std::string_view many) {
  return format_count(count).append(" ").append(count == 1 ? one : many);
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      out += escaped(text[0]);
    }
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string in_alphabet(std::string_view text, const Style& style) {
  const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) < 0x80; };
  if (style.unicode || std::all_of(text.begin(), text.end(), is_ascii)) return std::string(text);
  std::string out;
  for (const char c : text) out += is_ascii(c) ? std::string(1, c) : escaped(c);
  return out;
}

std::string emphasised(std::string_view text, const Style& style) {
  return style.color ? "\x1b[1m" + std::string(text) + "\x1b[0m" : std::string(text);
}

size_t columns_of(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) columns += take_character(text);
  return columns;
}

std::string cut_to(std::string_view raw, size_t width) {
  std::string text = printable(raw);
  if (columns_of(text) <= width) return text;
  std::string_view rest = text;
  size_t end = 0;
  for (size_t kept = 0; (kept += take_character(rest)) + 3 <= width;) {
    end = text.size() - rest.size();
  }
  return text.substr(0, end) + "...";
}

std::string cut_site(std::string_view site, size_t width) {
  std::string text = printable(site);
  const size_t first = text.find('/'), last = text.rfind('/');
  // One with a space may be a phrase about two lines.
  if (columns_of(text) <= width || text.find(' ') != text.npos) return cut_to(text, width);
  if (first != last) {
    std::string ends = text.substr(0, first) + "/..." + text.substr(last);
    if (columns_of(ends) <= width) return ends;
  }
  text.erase(0, last + 1);
  const size_t colon = std::min(text.rfind(':'), text.size());
  const std::string line = text.substr(colon);
  return line.size() + 4 > width ? cut_to(text, width)
                                 : cut_to(text.substr(0, colon), width - line.size()) + line;
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

std::string base_name(std::string_view name) {
  std::string text = collapse(collapse(name, '<', '>'), '(', ')');
  for (const std::string_view ending : {"(...)", "<...>"}) {
    if (text.ends_with(ending)) text.resize(text.size() - ending.size());
  }
  return text.substr(text.find_last_of(": ") + 1);
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) {
    return std::string(text);
  }
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  std::string word = is_ascii ? "'" : "$'";
  for (const char c : text) {
    if (c == '\'') {
      word += is_ascii ? R"('\'')" : R"(\')";
    } else {
      word.append(c == '\\' && !is_ascii ? 2 : 1, c);
    }
  }
  return printable(word) + "'";
}

std::string joined(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text.append(line).append("\n");
  return text;
}

Lines wrap(std::string_view sentence, const Style& style, size_t indent) {
  const std::string written = in_alphabet(sentence, style);
  std::string_view text = written;
  const size_t width =
      style.width == Style::never_wraps ? SIZE_MAX : std::min<size_t>(style.width, 100);
  Lines lines{std::string(indent, ' ')};
  bool line_is_empty = true;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (!line_is_empty && columns_of(lines.back()) + 1 + columns_of(word) > width) {
      lines.emplace_back(indent + 2, ' ');
    } else if (!line_is_empty) {
      lines.back() += ' ';
    }
    lines.back() += word;
    line_is_empty = false;
  }
  return lines;
}

Lines table(Rows rows, const Style& style, size_t names, const Shortener& shorten) {
  constexpr size_t narrowest_names = 16;
  std::vector<size_t> widths(rows.front().size());
  const auto measure = [&](size_t column) {
    for (const auto& row : rows) widths[column] = std::max(widths[column], columns_of(row[column]));
  };
  for (auto& row : rows) {
    for (std::string& cell : row) cell = in_alphabet(cell, style);
  }
  size_t others = 0;
  for (size_t column = 0; column < widths.size(); ++column) {
    if (column == names) continue;
    measure(column);
    others += widths[column] + 2;
  }
  const size_t room = std::max(narrowest_names + others, style.width) - others;
  std::vector<std::string> wholes;
  wholes.reserve(rows.size());
  for (auto& row : rows) wholes.push_back(std::move(row[names]));
  const ShortNames own({wholes.begin(), wholes.end()});
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i][names] = shorten ? shorten(wholes[i], room) : own.of(wholes[i], room);
  }
  measure(names);

  Lines lines;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - columns_of(row[column]), ' ');
      if (column > 0) line += "  ";
      line += column == names ? row[column] + padding : padding + row[column];
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(lines.empty() ? emphasised(line, style) : std::move(line));
  }
  return lines;
}

}  // namespace cutrace
