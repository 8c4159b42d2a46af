#pragma once

#include <string>

#include "tools/common/json_values.hpp"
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
  // Whether holds() says the same of every value from `low` to `high`.
  bool is_settled(uint64_t low, uint64_t high) const;
  // Whether `a` is nearer to breaking it than `b`, or further past that.
  bool is_worse(uint64_t a, uint64_t b) const;
  std::string format(uint64_t value, const Style& style) const;
  Json json(uint64_t value) const;  // a share is from 0 to 1
  std::string_view unit_name() const;

  const std::string& text() const { return text_; }
  const Figure& figure() const { return figure_; }

 private:
  enum class Unit { count, time, bytes, share };

  [[noreturn]] void refuse(const std::string& why) const;
  void parse_figure(std::string_view figure);
  void parse_limit(std::string_view limit);

  std::string text_, comparison_;
  Figure figure_;
  Unit unit_ = Unit::count;
  uint64_t limit_ = 0;
};

}  // namespace cutrace
