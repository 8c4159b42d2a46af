// Requests come at any time. What a program makes for itself comes at its own even pace.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace cutrace {

// A few long waits, as for a checkpoint or a stall of the machine, leave an even pace even.
inline bool is_uneven(std::vector<double> waits) {
  constexpr size_t fewest_to_tell = 10;
  constexpr double spread = 0.35, near_median = 0.25;
  if (waits.size() < fewest_to_tell) return false;
  const auto middle = waits.begin() + std::ssize(waits) / 2;
  std::ranges::nth_element(waits, middle);
  double sum = 0, squares = 0, usual = 0;
  for (const double wait : waits) {
    sum += wait;
    squares += wait * wait;
    if (std::abs(wait - *middle) <= near_median * *middle) usual += wait;
  }
  return usual <= sum / 2 &&
         squares * static_cast<double>(waits.size()) > (1 + spread * spread) * sum * sum;
}

}  // namespace cutrace
