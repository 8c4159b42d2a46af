#include "hooks/hook_pool.hpp"

#include <atomic>
#include <utility>

namespace cutrace {
namespace {

constexpr size_t pool_size = 768;

struct Slot {
  std::atomic<bool> ready{false};
  Target target;
  CallRoute route = nullptr;
};

constinit std::array<Slot, pool_size> slots;
constinit std::atomic<size_t> slots_taken{0};

template <size_t Index>
int hook(CUTRACE_PARAMETERS) {
  return slots[Index].route(slots[Index].target, CUTRACE_WORDS);
}

constexpr auto hooks = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array<int (*)(CUTRACE_PARAMETERS), pool_size>{hook<Index>...};
}
(std::make_index_sequence<pool_size>());

}  // namespace

void* hook_for(const Target& target) noexcept {
  const size_t taken = std::min(slots_taken.load(), pool_size);
  for (size_t i = 0; i < taken; ++i) {
    void* function = reinterpret_cast<void*>(hooks[i]);
    if (function == target.function) return function;
    const Target& known = slots[i].target;
    if (slots[i].ready && known.function == target.function && known.spelling == target.spelling &&
        known.from_lookup == target.from_lookup) {
      return function;
    }
  }
  const size_t index = slots_taken++;
  if (index >= pool_size) return target.function;
  slots[index].target = target;
  slots[index].route = route_for(*target.spelling->row);
  slots[index].ready = true;
  return reinterpret_cast<void*>(hooks[index]);
}

}  // namespace cutrace
