#include "summary/budget_words.hpp"

namespace cutrace {

std::string_view plain_name(Spent spent) {
  constexpr std::string_view names[] = {
      "GPU busy",     "launching",          "allocating",   "copying",
      "syncing",      "loading code",       "other calls",  "host work",
      "compiling",    "garbage collection", "host blocked", "Python's GIL",
      "no free core", "launch latency",     "cutrace",      "unexplained"};
  static_assert(std::size(names) == spent_kinds);
  return names[static_cast<size_t>(spent)];
}

std::string place_text(const BudgetPlace& place) {
  if (!place.is_between()) return place.site->text;
  if (place.site->text.empty()) return "after " + place.after->text;
  if (place.site->text == place.after->text) return "between calls at " + place.site->text;
  return "between " + place.after->text + " and " + place.site->text;
}

std::string_view own_line(const BudgetPlace& place) {
  const Location* own = place.site->own;
  return own != nullptr && !place.is_between() ? std::string_view(own->text) : "";
}

std::string_view function_at(const BudgetPlace& place) {
  return place.is_between() ? "" : std::string_view(place.site->frame.function).substr(0, 256);
}

std::string_view operator_name(const BudgetLine& line) {
  return line.op.name.empty() ? line.op.backward : line.op.name;
}

std::string operator_text(const Operator& op) {
  if (op.backward.empty() || op.name == op.backward) return op.name;
  return op.name.empty() ? op.backward : op.name + " (backward)";
}

}  // namespace cutrace
