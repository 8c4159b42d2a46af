#pragma once

#include <regex.h>

#include <string>

namespace cutrace {

// A POSIX extended regular expression. An empty one is found in everything, and a bad one in
// nothing.
class Pattern {
 public:
  explicit Pattern(const std::string& text)
      : is_valid_(regcomp(&compiled_, text.empty() ? "^" : text.c_str(),
                          REG_EXTENDED | REG_NOSUB) == 0) {}
  ~Pattern() {
    if (is_valid_) regfree(&compiled_);
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  bool is_valid() const { return is_valid_; }
  bool is_found_in(const std::string& text) const {
    return is_valid_ && regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
  bool is_valid_;
};

}  // namespace cutrace
