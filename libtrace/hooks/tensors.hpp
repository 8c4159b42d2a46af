// PyTorch's allocator tells its profiler of each tensor, through two functions of libc10. The
// library stands in front of both.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cutrace {

// `device` is a c10::Device, which is passed in one word. `bytes` is negative for a free.
void note_tensor(void* address, int64_t bytes, size_t cache_bytes, uint64_t device) noexcept;
void note_refused_tensor(int64_t bytes, size_t cache_bytes, uint64_t device) noexcept;

}  // namespace cutrace
