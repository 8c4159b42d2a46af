// Access to fields of a capture that another thread or process may be reading.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace cutrace {

template <typename T>
T load(const T& field) {
  return std::atomic_ref<T>(const_cast<T&>(field)).load(std::memory_order_acquire);
}

template <typename T>
void store(T& field, std::type_identity_t<T> value) {
  std::atomic_ref<T>(field).store(value, std::memory_order_relaxed);
}

// Makes everything written so far visible to a reader that sees this value.
template <typename T>
void publish(T& field, std::type_identity_t<T> value) {
  std::atomic_ref<T>(field).store(value, std::memory_order_release);
}

// For a field with one writer at a time, so no locked instruction is needed.
template <typename T>
void add(T& field, std::type_identity_t<T> amount) {
  store(field, field + amount);
}

template <typename T>
void raise_to(T& field, std::type_identity_t<T> value) {
  if (value > field) store(field, value);
}

template <typename T>
void lower_to(T& field, std::type_identity_t<T> value) {
  if (value < field) store(field, value);
}

// For a counter that many threads write.
inline void add_shared(uint64_t& field, uint64_t amount) {
  std::atomic_ref<uint64_t>(field).fetch_add(amount, std::memory_order_relaxed);
}

// Whole records move as 8-byte words, so that a reader never sees half of a field.
template <typename T>
void publish_words(void* to, const T& record) {
  static_assert(sizeof(T) % 8 == 0);
  uint64_t words[sizeof(T) / 8];
  std::memcpy(words, &record, sizeof(T));
#pragma GCC unroll 8
  for (size_t i = 0; i < sizeof(T) / 8; ++i) publish(static_cast<uint64_t*>(to)[i], words[i]);
}

inline void load_words(void* to, const void* from, size_t bytes) {
  for (size_t i = 0; i < bytes / 8; ++i) {
    const uint64_t word = load(static_cast<const uint64_t*>(from)[i]);
    std::memcpy(static_cast<std::byte*>(to) + 8 * i, &word, 8);
  }
}

}  // namespace cutrace
