#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

// Shortens names so that no two of them print alike. It points into the names that it is given.
class ShortNames {
 public:
  explicit ShortNames(std::vector<std::string_view> names) : names_(std::move(names)) {}

  // As shorten_name, with what tells this name from the others. It is longer than `width` only
  // where it would otherwise print as another has.
  std::string of(std::string_view name, size_t width) const;

 private:
  struct Known {
    std::string text;  // printable, and without filler
    bool needs_filler = false;
  };
  struct Printed {
    std::map<std::string, std::string> by_name, texts;  // the latter by what was printed for them
  };

  void prepare() const;
  const std::string* lookalike(std::string_view shown, std::string_view text) const;

  std::vector<std::string_view> names_;
  mutable std::vector<Known> known_;           // in order, from the first name that does not fit
  mutable std::map<size_t, Printed> printed_;  // by width
};

}  // namespace cutrace
