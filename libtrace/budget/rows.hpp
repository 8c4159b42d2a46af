#pragma once

#include <array>
#include <bit>
#include <unordered_map>
#include <vector>

#include "format/budget_layout.hpp"
#include "support/hash.hpp"

namespace cutrace {

// The rows of a whole run, in fixed space. A row keeps its number.
class BudgetRows {
 public:
  uint32_t number_of(const BudgetKey& key) {
    uint32_t& recent = recent_[Hash()(key) >> 54];
    if (recent < rows_.size() && rows_[recent].key == key) return recent;
    if (const auto found = numbers_.find(key); found != numbers_.end())
      return recent = found->second;
    // Samples have far more stacks than launches do, and must leave them room.
    const bool is_busy = key.spent == Spent::busy;
    if (!key.has(BudgetKey::rest) && rows_.size() >= (is_busy ? most : most / 4 * 3)) {
      return number_of({.device = key.device, .spent = key.spent, .flags = BudgetKey::rest});
    }
    rows_.push_back({key});
    return numbers_[key] = static_cast<uint32_t>(rows_.size() - 1);
  }

  bool is_crowded() const { return rows_.size() >= most / 3; }

  BudgetRow& operator[](size_t number) { return rows_[number]; }
  const std::vector<BudgetRow>& all() const { return rows_; }

 private:
  static constexpr size_t most =
      BudgetRowsBlock::most * BudgetRowsBlock::size - BudgetBlock::most * spent_kinds;

  struct Hash {
    size_t operator()(const BudgetKey& key) const {
      uint64_t hash = 0;
      for (const uint64_t word : std::bit_cast<std::array<uint64_t, 3>>(key)) {
        hash = hash_with(hash, word);
      }
      return hash;
    }
  };

  std::unordered_map<BudgetKey, uint32_t, Hash> numbers_;
  std::array<uint32_t, 1024> recent_{};  // by hash
  std::vector<BudgetRow> rows_;
};

}  // namespace cutrace
