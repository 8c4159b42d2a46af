// Blocks share strings, so a small file could stand for a vast report. A reader charges for each
// mention of a name, and stops at a limit. A writer keeps the same account, and stays below it.
#pragma once

#include <cstdint>
#include <string_view>

namespace cutrace {

inline constexpr uint64_t name_budget = uint64_t{32} << 20;

// About the bytes of JSON that one mention takes.
constexpr uint64_t mention_cost(std::string_view name) {
  uint64_t cost = 256;
  for (const char c : name) cost += c >= ' ' && c <= '~' && c != '"' && c != '\\' ? 1 : 6;
  return cost;
}

}  // namespace cutrace
