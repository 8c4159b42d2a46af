#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace cutrace {

// A map for one thread's hot path: a look-up is a multiply and, mostly, one probe.
// A value that converts to false marks an empty slot, so it cannot be stored.
template <typename Value>
class FlatMap {
 public:
  using Key = std::pair<uint64_t, uint64_t>;

  Value find(Key key) const { return mask_ == 0 ? Value{} : slots_[position(key)].value; }

  // Null if there is none. It lasts until the next change.
  Value* place_of(Key key) {
    Value* value = mask_ != 0 ? &slots_[position(key)].value : nullptr;
    return value != nullptr && *value ? value : nullptr;
  }

  void insert(Key key, Value value) {
    if (2 * (size_ + 1) > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    if (!slot.value) ++size_;
    slot = {key, value};
  }

  // Returns what was there. Later entries move up, so that no look-up stops short at the hole.
  Value take(Key key) {
    if (mask_ == 0) return {};
    size_t hole = position(key);
    const Value taken = slots_[hole].value;
    if (!taken) return taken;
    for (size_t next = (hole + 1) & mask_; slots_[next].value; next = (next + 1) & mask_) {
      if (((next - home_of(slots_[next].key)) & mask_) < ((next - hole) & mask_)) continue;
      slots_[std::exchange(hole, next)] = slots_[next];
    }
    slots_[hole] = {};
    --size_;
    return taken;
  }

  template <typename IsWanted>
  std::vector<Key> keys_where(IsWanted is_wanted) const {
    std::vector<Key> keys;
    for (const Slot& slot : slots_) {
      if (slot.value && is_wanted(slot.value)) keys.push_back(slot.key);
    }
    return keys;
  }

  void clear() {
    slots_.assign(slots_.size(), Slot{});
    size_ = 0;
  }

  size_t size() const { return size_; }

 private:
  struct Slot {
    Key key;
    Value value{};
  };

  size_t home_of(Key key) const {
    constexpr uint64_t golden = 0x9e3779b97f4a7c15;
    return ((key.first * golden + key.second) * golden >> 40) & mask_;
  }

  size_t position(Key key) const {
    size_t index = home_of(key);
    while (slots_[index].value && slots_[index].key != key) index = (index + 1) & mask_;
    return index;
  }

  void grow() {
    const auto old =
        std::exchange(slots_, std::vector<Slot>(slots_.empty() ? 32 : 2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.value) slots_[position(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0, mask_ = 0;
};

}  // namespace cutrace
