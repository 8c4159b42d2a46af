// The double of PyTorch's caching allocator. As the real one does, it cuts tensors of under 10 MiB
// out of larger segments, and empties its cache before it gives up.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <list>
#include <map>

#include "tests/doubles/c10.hpp"

namespace {

constexpr size_t mebibyte = 1 << 20;
constexpr c10::Device gpu{1, 0};

struct Segment {
  char* base;
  size_t bytes, slot_bytes;
  std::map<size_t, bool> taken{};  // by offset
};

std::list<Segment> segments;
size_t allocated = 0, reserved = 0, peak = 0, limit = SIZE_MAX;

void* take_slot(size_t bytes) {
  for (Segment& segment : segments) {
    for (size_t at = 0; segment.slot_bytes == bytes && at + bytes <= segment.bytes; at += bytes) {
      if (segment.taken.try_emplace(at).second) return segment.base + at;
    }
  }
  const size_t size = bytes < mebibyte        ? 2 * mebibyte
                      : bytes < 10 * mebibyte ? 20 * mebibyte
                                              : bytes;
  void* base = nullptr;
  if (reserved + size > limit || cudaMalloc(&base, size) != cudaSuccess) return nullptr;
  reserved += size;
  segments.push_front({static_cast<char*>(base), size, bytes, {{0, true}}});
  return base;
}

void empty_cache() {
  segments.remove_if([](const Segment& segment) {
    if (!segment.taken.empty()) return false;
    reserved -= segment.bytes;
    return cudaFree(segment.base) == cudaSuccess;
  });
}

c10::Total total(size_t bytes) { return static_cast<c10::Total>(bytes); }

}  // namespace

extern "C" {

void* tensor_new(size_t bytes) {
  void* address = take_slot(bytes);
  if (address == nullptr) {
    empty_cache();
    address = take_slot(bytes);
  }
  if (address == nullptr) {
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), total(allocated), total(reserved),
                                     gpu);
    return nullptr;
  }
  peak = std::max(peak, allocated += bytes);
  c10::reportMemoryUsageToProfiler(address, static_cast<int64_t>(bytes), total(allocated),
                                   total(reserved), gpu);
  return address;
}

void tensor_free(char* address, size_t bytes) {
  for (Segment& segment : segments) {
    if (segment.slot_bytes != bytes || address < segment.base) continue;
    if (segment.taken.erase(static_cast<size_t>(address - segment.base)) != 0) break;
  }
  allocated -= bytes;
  c10::reportMemoryUsageToProfiler(address, -static_cast<int64_t>(bytes), total(allocated),
                                   total(reserved), gpu);
}

int tensor_kernel(const char* name, uint64_t ns) {
  void* parameters[] = {&ns};
  return cudaLaunchKernel(name, {1, 1, 1}, {1, 1, 1}, parameters, 0, nullptr);
}

size_t tensor_bytes() { return allocated; }
size_t tensor_peak_bytes() { return peak; }
void tensor_limit(size_t bytes) { limit = bytes; }
}
