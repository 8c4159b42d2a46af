#include "summary/row_words.hpp"

#include <algorithm>

#include "summary/sections.hpp"

namespace cutrace {
namespace {

// ".../utils.py:3071": the end of a path says more than its start.
std::string path_end(const std::string& site, size_t width) {
  std::string_view rest = site;
  for (size_t slash = 0; (slash = rest.find('/', 1)) != rest.npos;) {
    rest.remove_prefix(slash);
    if (columns_of(rest) + 3 <= width) break;
  }
  return columns_of(site) <= width || rest.size() == site.size() ? site : "..." + std::string(rest);
}

// "between app.cu:10 and 14", where both lines are in one file.
std::string one_file(std::string between, size_t width) {
  constexpr std::string_view joint = " and ";
  const size_t at = between.rfind(joint), colon = between.rfind(':');
  if (columns_of(between) <= width || at == between.npos || colon == between.npos || colon < at) {
    return between;
  }
  const size_t second = at + joint.size();
  const std::string file = between.substr(second, colon + 1 - second);
  return between.starts_with("between " + file) ? between.erase(second, file.size()) : between;
}

}  // namespace

std::string RowWords::text() const {
  const char* before_site = name.empty() || site.empty() ? "" : is_between ? " " : " at ";
  return name + before_site + site + (own.empty() ? "" : ", from " + own) + figure;
}

// A function's name gives way first, then the start of a path, and an operator's name last.
std::string RowWords::fitted(size_t width) const {
  constexpr size_t least_name = 12, most_name = 64, joint = 4;
  RowWords words = *this;
  words.name.clear();
  const size_t kept = needs_name ? std::min(columns_of(name), 2 * least_name) + joint : 0;
  const size_t site_room = minus(width, columns_of(words.text()) - columns_of(site) + kept);
  words.site = is_between ? one_file(site, site_room) : path_end(site, site_room);
  const size_t room = minus(width, columns_of(words.text()) + (site.empty() ? 0 : joint));
  if (!name.empty() && room >= std::min(columns_of(name), least_name)) {
    const bool is_cpp = name.find_first_of("<(") != name.npos;
    words.name = (is_cpp ? shorten_name : cut_to)(name, std::min(room, most_name));
  }
  words.figure.clear();
  return cut_to(
      cut_to(words.text(), std::max(minus(width, columns_of(figure)), least_name)) + figure, width);
}

RowWords words_for(const BudgetPlace& place) {
  RowWords words{.site = printable(place_text(place)),
                 .own = printable(own_line(place)),
                 .is_between = place.is_between()};
  if (!words.is_between && function_at(place) != "<module>")
    words.name = function_label(*place.site);
  return words;
}

RowWords words_for(const Capture& capture, const BudgetLine& line) {
  RowWords words = words_for(line);
  if (line.spent == Spent::gil_wait && !words.name.empty()) words.name = "held by " + words.name;
  if (line.spent != Spent::busy) return words;
  words.needs_name = true;
  words.name = operator_text(line.op);
  if (words.name.empty()) words.name = capture.work(line.work).name;
  return words;
}

std::string figure_text(const std::string& share, bool likely) {
  const std::string text = share + (!likely ? "" : share.empty() ? "likely" : ", likely");
  return text.empty() ? "" : " (" + text + ')';
}

}  // namespace cutrace
