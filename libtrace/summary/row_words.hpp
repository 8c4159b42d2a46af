// What a row of the budget says after its cause, and how that gives way in a narrow terminal.
#pragma once

#include "summary/budget_words.hpp"

namespace cutrace {

// "`name` at `site`, from `own``figure`". Any of them may be empty.
struct RowWords {
  std::string name{}, site{}, own{}, figure{};
  bool is_between = false;
  bool needs_name = false;  // an operator or a kernel says more than a function does

  std::string text() const;
  // Printable, and at most `width` columns.
  std::string fitted(size_t width) const;
};

// With the function as its name.
RowWords words_for(const BudgetPlace& place);
// With the operator or the kernel, for busy time.
RowWords words_for(const Capture& capture, const BudgetLine& line);

// " (9.0%, likely)", or less.
std::string figure_text(const std::string& share, bool likely);

}  // namespace cutrace
