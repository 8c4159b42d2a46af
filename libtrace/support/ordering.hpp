#pragma once

#include <algorithm>
#include <functional>

namespace cutrace {

// Puts events in the order of a key. They come in long runs that are in order already, one for each
// thread or buffer. Merging is quick on those, where std::sort often falls back to a heap.
template <typename Iterator, typename Key = std::identity>
void order_by(Iterator first, Iterator last, Key key = {}) {
  const auto earlier = [&](const auto& a, const auto& b) {
    return std::invoke(key, a) < std::invoke(key, b);
  };
  if (std::is_sorted(first, last, earlier)) return;
  if (last - first <= 512) return std::stable_sort(first, last, earlier);
  const Iterator middle = first + (last - first) / 2;
  order_by(first, middle, key);
  order_by(middle, last, key);
  std::inplace_merge(std::upper_bound(first, middle, *middle, earlier), middle,
                     std::lower_bound(middle, last, middle[-1], earlier), earlier);
}

}  // namespace cutrace
