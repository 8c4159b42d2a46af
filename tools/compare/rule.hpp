#pragma once

#include <string>

#include "tools/compare/reading.hpp"

namespace cutrace {

// One rule of `cutrace check`, such as cudaFree.p99<1ms. docs/reference/check.md has the grammar.
class Rule {
 public:
  // Throws UsageError.
  explicit Rule(std::string_view text);

  bool holds(uint64_t value) const;
  // Whether more evidence could change what holds() says of a value that is drawn from a part.
  bool could_turn(uint64_t value) const;
  // Whether `a` is nearer to breaking it than `b`, or further past that.
  bool is_worse(uint64_t a, uint64_t b) const;
  std::string format(uint64_t value, const Style& style) const;

  const std::string& text() const { return text_; }
  const Figure& figure() const { return figure_; }

 private:
  enum class Unit { count, time, bytes };

  [[noreturn]] void refuse(const std::string& why) const;
  void parse_figure(std::string_view figure);
  void parse_limit(std::string_view limit);

  std::string text_, comparison_;
  Figure figure_;
  Unit unit_ = Unit::count;
  uint64_t limit_ = 0;
};

}  // namespace cutrace
