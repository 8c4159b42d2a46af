#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace cutrace {

// The threads that have launched from Python, any of which may be the one that waits for PyTorch's
// autograd thread. Each slot is written by one thread, and read by any.
class PythonLaunchers {
 public:
  struct alignas(64) Slot {
    std::atomic<uintptr_t> state{0};
    std::atomic<uint64_t> launches{0};
  };

  // Null if there are too many.
  Slot* take() {
    const size_t index = taken_++;
    return index < slots_.size() ? &slots_[index] : nullptr;
  }

  // Empty if there are too many.
  std::span<const Slot> all() const {
    const size_t taken = taken_.load(std::memory_order_relaxed);
    return std::span(slots_).first(taken <= slots_.size() ? taken : 0);
  }

 private:
  std::atomic<size_t> taken_{0};
  std::array<Slot, 32> slots_;
};

}  // namespace cutrace
