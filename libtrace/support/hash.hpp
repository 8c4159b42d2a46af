#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>

namespace cutrace {

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0) {
  seed *= 0x9e3779b97f4a7c15;
  return std::hash<std::string_view>()(bytes) ^ (seed ^ seed >> 32) * 0xd6e8feb86659fd93;
}

// The hash of a sequence, with one more word.
constexpr uint64_t hash_with(uint64_t hash, uint64_t word) {
  return (std::rotl(hash, 29) ^ word) * 0x9e3779b97f4a7c15;
}

}  // namespace cutrace
