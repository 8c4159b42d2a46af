// The blocks about the errors that end a run. layout.hpp has the rules for all blocks.
#pragma once

#include "format/site_layout.hpp"

namespace cutrace {

// The runtime and the driver number these alike.
inline constexpr int out_of_memory_error = 2, illegal_address_error = 700;

// The errors that a kernel causes, after which every call in its context fails.
constexpr bool is_gpu_fault(int result) {
  constexpr int timeout = 702, assertion = 710, first_exception = 714, last_exception = 719;
  return result == illegal_address_error || result == timeout || result == assertion ||
         (result >= first_exception && result <= last_exception);
}

struct FailedCall {
  uint64_t time_ns;  // its start
  StackRef stack;
  Ref range;
  uint32_t tid;
  CallId call;  // 0 for PyTorch's allocator
  DeviceId device;
  uint8_t reserved;
};

struct MemoryHolder {
  StackRef stack;
  uint32_t count;
  uint64_t bytes;
};

// The latest request that a GPU had no memory for, and that GPU's memory then. Written under the
// failures' lock.
struct OutOfMemoryBlock {
  static constexpr BlockType type{44};
  static constexpr size_t most = 1;
  BlockHeader header;
  uint64_t count;  // of all such requests
  FailedCall failed;
  uint64_t wanted_bytes;               // 0 if unknown
  uint64_t free_bytes, total_bytes;    // by the driver; both 0 if it could not say
  uint64_t allocated_bytes;            // by this process's calls
  uint64_t tensor_bytes, cache_bytes;  // of that, in PyTorch's tensors, and in all of its cache
  MemoryHolder allocations[64], tensors[184];  // the largest of each, by stack
};

// The first call that returned a GPU's fault. Never changes.
struct FaultBlock {
  static constexpr BlockType type{45};
  static constexpr size_t most = 1;
  BlockHeader header;
  FailedCall failed;
  int32_t code;
  Ref name;  // of the error
  Ref work;  // that the call was to launch, if any
  uint32_t reserved;
};

static_assert(sizeof(OutOfMemoryBlock) == 4056 && sizeof(FaultBlock) == 48);

}  // namespace cutrace
