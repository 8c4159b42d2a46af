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
  if (!std::is_sorted(first, last, earlier)) std::stable_sort(first, last, earlier);
}

}  // namespace cutrace
