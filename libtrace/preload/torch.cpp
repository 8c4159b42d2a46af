// The exports that PyTorch's allocator calls. Each passes its call on, for PyTorch's own profiler.
#include <atomic>

#include "hooks/binding.hpp"
#include "hooks/tensors.hpp"
#include "support/own_stack.hpp"
#include "support/shielded.hpp"
#include "support/torch_symbols.hpp"

namespace cutrace {
namespace {

// Python loads libc10 with RTLD_LOCAL. It is then kept loaded, so that it is looked up only once:
// the caller holds the allocator's lock.
template <typename Function>
Function* behind(std::atomic<Function*>& known, const char* symbol, const void* caller) noexcept {
  if (known.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    shielded([&] {
      on_own_stack([&] {
        known = reinterpret_cast<Function*>(lasting_definition(symbol, caller, "libc10."));
      });
    });
  }
  return known.load(std::memory_order_relaxed);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void CUTRACE_TENSOR_SYMBOL(void* address, int64_t bytes,
                                                                     size_t allocated,
                                                                     size_t reserved,
                                                                     uint64_t device) {
  static constinit std::atomic<decltype(&CUTRACE_TENSOR_SYMBOL)> known{nullptr};
  note_tensor(address, bytes, reserved, device);
  auto* own = behind(known, CUTRACE_NAME_OF(CUTRACE_TENSOR_SYMBOL), __builtin_return_address(0));
  if (own != nullptr) own(address, bytes, allocated, reserved, device);
}

extern "C" [[gnu::visibility("default")]] void CUTRACE_REFUSED_TENSOR_SYMBOL(int64_t bytes,
                                                                             size_t allocated,
                                                                             size_t reserved,
                                                                             uint64_t device) {
  static constinit std::atomic<decltype(&CUTRACE_REFUSED_TENSOR_SYMBOL)> known{nullptr};
  note_refused_tensor(bytes, reserved, device);
  auto* own =
      behind(known, CUTRACE_NAME_OF(CUTRACE_REFUSED_TENSOR_SYMBOL), __builtin_return_address(0));
  if (own != nullptr) own(bytes, allocated, reserved, device);
}

}  // namespace cutrace
