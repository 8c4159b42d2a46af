// The stacks that a page shows, as one tree in bounded space. places.js reads them.
#pragma once

#include <array>
#include <map>

#include "analysis/locator.hpp"
#include "tools/common/json_values.hpp"

namespace cutrace {

class Places {
 public:
  // Once about `room` frames are held, or many more have been read, a stack keeps only its line.
  Places(const Locator& locator, size_t room) : locator_(locator), room_(room) {}

  // A stack's number in the page, or 0 for none. Ask for those that matter most first.
  uint32_t of(StackRef stack);

  // A text's number in the page, or 0 for an empty one.
  uint32_t text(std::string_view text);

  Json json() const;

 private:
  enum class Kind : uint32_t { python, framework, native, left_out };

  uint32_t node(uint32_t caller, const Frame& frame);
  uint32_t node(uint32_t caller, Kind kind, uint32_t function, uint32_t line);

  const Locator& locator_;
  size_t room_, frames_read_ = 0;
  std::map<StackRef, uint32_t> by_stack_;
  std::map<std::string, uint32_t, std::less<>> text_numbers_;
  std::map<std::string, uint32_t> functions_;  // each whole name's shortened text
  std::map<std::array<uint32_t, 4>, uint32_t> node_numbers_;
  std::vector<std::string_view> texts_;
  std::vector<uint32_t> nodes_;   // for each: its caller, kind, function and line
  std::vector<uint32_t> places_;  // for each: its node, site, own site, operator and backward
};

}  // namespace cutrace
