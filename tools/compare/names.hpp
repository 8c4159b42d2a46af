// What a name in a rule stands for.
#pragma once

#include <string>
#include <string_view>

#include "model/capture.hpp"

namespace cutrace {

// A call by any of its names, in any letter case.
class CallName {
 public:
  explicit CallName(std::string_view name);

  // Whether a call that was made under that name is this one, an alias of it, or a form of it.
  bool covers(std::string_view made) const;
  // Whether `light` may have recorded this call under that name, among others.
  bool may_hide_in(std::string_view made) const;
  // Whether `light` sees it at all.
  bool is_hooked() const;

 private:
  std::string key_;
};

// By its whole name or symbol, by the function's name, or as a report shortens it.
bool is_named(const Work& work, std::string_view name);
// The same, with `*` for any text.
bool fits_wildcards(const Work& work, std::string_view name);

}  // namespace cutrace
