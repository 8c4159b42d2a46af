#pragma once

#include <optional>
#include <string>

#include "analysis/analysis.hpp"

namespace cutrace {

// What a rule's figure is in one process.
struct Reading {
  std::optional<uint64_t> value;  // none if the process made no such call, or ran no such kernel
  std::string problem{};          // why this capture cannot tell
  bool names_something = true;    // that cutrace or this capture knows
};

// One limit of `cutrace check`, such as cudaFree.p99<1ms. docs/comparing.md has the grammar.
class Rule {
 public:
  // Throws UsageError.
  explicit Rule(std::string_view text);

  Reading read(const Analysis& analysis) const;
  bool holds(uint64_t value) const;
  // Whether `a` is nearer to breaking it than `b`, or further past that.
  bool is_worse(uint64_t a, uint64_t b) const;
  std::string format(uint64_t value, const Style& style) const;

  const std::string& text() const { return text_; }
  const std::string& name() const { return name_; }

 private:
  enum class Subject { call, kernel, memory, findings, dropped };
  enum class Unit { count, time, bytes };

  [[noreturn]] void refuse(const std::string& why) const;
  void parse_figure(std::string_view figure);
  void parse_limit(std::string_view limit);
  Reading read_call(const Analysis& analysis) const;
  Reading read_kernel(const Analysis& analysis) const;
  Reading read_findings(const Analysis& analysis) const;

  std::string text_, name_, metric_, comparison_;
  Subject subject_ = Subject::call;
  Unit unit_ = Unit::count;
  MemoryKind kind_ = MemoryKind::managed;
  uint64_t limit_ = 0;
};

}  // namespace cutrace
