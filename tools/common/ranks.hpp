// Sets of ranks, as people write them: 0-3,8.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace cutrace {

inline constexpr uint32_t max_ranks = 1 << 20;
inline constexpr const char* expected_ranks = "a list of ranks, such as 3 or 0-3,8";

inline std::optional<std::set<uint32_t>> parse_ranks(std::string_view text) {
  std::set<uint32_t> ranks;
  for (size_t comma = 0; comma != text.npos; text.remove_prefix(comma + 1)) {
    comma = text.find(',');
    const std::string_view part = text.substr(0, comma);
    const auto from = parse_count(part.substr(0, part.find('-')));
    const auto to = parse_count(part.substr(part.find('-') + 1));
    if (!from || !to || *from > *to || *to >= max_ranks) return std::nullopt;
    for (uint64_t rank = *from; rank <= *to; ++rank) ranks.insert(static_cast<uint32_t>(rank));
  }
  return ranks;
}

// "rank 3", or "ranks 1, 2, 8-15". They must be in order.
inline std::string ranks_text(const std::vector<uint32_t>& ranks) {
  constexpr size_t max_parts = 16;
  std::string text = ranks.size() == 1 ? "rank" : "ranks";
  for (size_t i = 0, parts = 0; i < ranks.size(); ++i, ++parts) {
    if (parts == max_parts) return text + ", ...";
    text += (i > 0 ? ", " : " ") + std::to_string(ranks[i]);
    size_t last = i;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last < i + 2) continue;
    text += '-' + std::to_string(ranks[last]);
    i = last;
  }
  return text;
}

// Those below `announced` that are not present.
inline std::vector<uint32_t> absent_ranks(const std::set<uint32_t>& present, uint32_t announced) {
  std::vector<uint32_t> absent;
  for (uint32_t rank = 0; rank < std::min(announced, max_ranks); ++rank) {
    if (!present.contains(rank)) absent.push_back(rank);
  }
  return absent;
}

}  // namespace cutrace
