#pragma once

#include <iomanip>
#include <sstream>

#include "text/text.hpp"

namespace cutrace {

// A spreadsheet runs a cell that starts like a formula, quoted or not.
inline std::string csv_text(std::string_view raw) {
  std::string text = printable(raw);
  const std::string_view start = trimmed(text).substr(0, 1);
  if (start.find_first_of("=+-@") == 0) text.insert(0, 1, '\'');
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
}

}  // namespace cutrace
