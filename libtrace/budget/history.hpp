// The recent past of the budget. A loop is found only once it has repeated, and is then counted
// from its beginning.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

#include "format/layout.hpp"

namespace cutrace {

// Time that went to one row. It is less than the slice's length where work overlapped.
struct Slice {
  uint64_t start_ns = 0, end_ns = 0, time_ns = 0;
  uint32_t row = 0, count = 0;
};

struct StartedWork {
  uint64_t site = 0;          // tells its stack, work and device from any other's
  uint64_t idle_from_ns = 0;  // when the gap before it began
  uint64_t start_ns = 0, end_ns = 0;
  bool follows_wait = false;  // its thread had waited for the GPU since its last submission
  bool computes = false;
  bool is_wait = false;  // it is no work, but stands for such a wait
};

struct EndedRange {
  Ref family = 0;
  uint64_t start_ns = 0, end_ns = 0;
};

// The latest items of a sequence, by their place in all of it.
template <typename Item, size_t Most>
class Recent {
 public:
  void push(const Item& item) { items_.push_back(item); }
  void forget_before(uint64_t place) {
    for (; begin_ < place; ++begin_) items_.pop_front();
  }

  uint64_t begin() const { return begin_; }
  uint64_t end() const { return begin_ + items_.size(); }
  // Where it should begin, to be no longer than it may.
  uint64_t due_begin() const { return end() - std::min(items_.size(), Most); }
  const Item& operator[](uint64_t place) const { return items_[place - begin_]; }

  // The place of the first for which this is false.
  template <typename IsEarlier>
  uint64_t first_not(IsEarlier is_earlier) const {
    const auto found = std::partition_point(items_.begin(), items_.end(), is_earlier);
    return begin_ + static_cast<uint64_t>(found - items_.begin());
  }

 private:
  std::deque<Item> items_;
  uint64_t begin_ = 0;
};

struct History {
  Recent<Slice, 1 << 18> slices;       // by start
  Recent<StartedWork, 1 << 16> work;   // by start
  Recent<EndedRange, 1 << 15> ranges;  // by end
  uint64_t whole_from_ns = 0;          // since when `slices` lacks nothing
};

}  // namespace cutrace
