#include "stacks/memory_reader.hpp"

#include <unistd.h>

#include <algorithm>

#include "support/seccomp.hpp"

namespace cutrace {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t max_places = 1024;  // that the kernel takes at once

ssize_t read_through_kernel(pid_t process, const iovec& to, std::span<const iovec> from) {
  const UnusualCalls allowed;
  return allowed ? process_vm_readv(process, &to, 1, from.data(), from.size(), 0) : -1;
}

}  // namespace

// The kernel's price is mostly for each place, so neighbours become one. What lies between them is
// less than a page, so it can be read if they can.
void Footprint::add(uintptr_t address, size_t bytes) {
  if (address == 0) return;
  const size_t oldest = places_.size() - std::min<size_t>(places_.size(), 8);
  for (size_t i = places_.size(); i-- > oldest;) {
    const auto begin = reinterpret_cast<uintptr_t>(places_[i].iov_base);
    const uintptr_t low = std::min(begin, address);
    const uintptr_t high = std::max(begin + places_[i].iov_len, address + bytes);
    if (high - low >= places_[i].iov_len + bytes + page_bytes) continue;
    places_[i] = {reinterpret_cast<void*>(low), high - low};
    return;
  }
  if (places_.size() < max_places) places_.push_back({reinterpret_cast<void*>(address), bytes});
}

void MemoryReader::begin(bool may_vanish) {
  process_ = may_vanish ? getpid() : 0;
  forget();
}

void MemoryReader::forget() {
  copies_.clear();
  used_ = latest_ = 0;
}

// Their bytes end to end, as far as the first that cannot be read.
std::string_view MemoryReader::copy(std::span<const iovec> places) {
  size_t bytes = 0;
  for (const iovec& place : places) bytes += place.iov_len;
  if (used_ == buffers_.size()) buffers_.emplace_back();
  std::string& buffer = buffers_[used_];
  if (buffer.size() < bytes) buffer.resize(bytes);
  const iovec to{buffer.data(), bytes};
  const ssize_t copied = read_through_kernel(process_, to, places);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(copied, 0))};
}

void MemoryReader::refresh(const Footprint& footprint) {
  forget();
  if (process_ == 0 || footprint.places_.empty()) return;
  std::string_view all = copy(footprint.places_);
  ++used_;
  for (const iovec& place : footprint.places_) {
    if (place.iov_len > all.size()) break;
    copies_.push_back({reinterpret_cast<uintptr_t>(place.iov_base), all.substr(0, place.iov_len)});
    all.remove_prefix(place.iov_len);
  }
}

std::string_view MemoryReader::read_copy(uintptr_t address, size_t bytes) {
  // Reads tend to come in the order of the copies.
  for (size_t tried = 0; tried < copies_.size(); ++tried) {
    const Copy& known = copies_[latest_];
    const size_t offset = address - known.address;
    if (offset <= known.bytes.size() && bytes <= known.bytes.size() - offset) {
      return {known.bytes.data() + offset, bytes};
    }
    if (++latest_ == copies_.size()) latest_ = 0;
  }
  const size_t offset = address % page_bytes;
  const iovec pages{reinterpret_cast<void*>(address - offset),
                    (offset + bytes + page_bytes - 1) / page_bytes * page_bytes};
  const std::string_view copied = copy({&pages, 1});
  if (copied.size() != pages.iov_len) return {};
  ++used_;
  latest_ = copies_.size();
  copies_.push_back({address - offset, copied});
  return copied.substr(offset, bytes);
}

uintptr_t MemoryReader::get_alone(uintptr_t object, Field<uintptr_t> field) {
  if (process_ == 0 || object == 0) return get(object, field);
  uintptr_t value = 0;
  const iovec to{&value, sizeof value};
  const iovec from{reinterpret_cast<void*>(object + field.offset), sizeof value};
  return read_through_kernel(process_, to, {&from, 1}) == sizeof value ? value : 0;
}

bool MemoryReader::confirms(std::span<const Witness* const> witnesses) {
  if (process_ == 0) {
    return std::all_of(witnesses.begin(), witnesses.end(), [](const Witness* witness) {
      const auto* now = reinterpret_cast<const char*>(witness->address);
      return std::memcmp(now, witness->bytes.data(), sizeof(uintptr_t)) == 0 &&
             std::memcmp(now, witness->bytes.data(), witness->bytes.size()) == 0;
    });
  }
  sorted_.assign(witnesses.begin(), witnesses.end());
  std::ranges::sort(sorted_, {}, &Witness::address);
  witnessed_.clear();
  for (const Witness* witness : sorted_) witnessed_.add(witness->address, witness->bytes.size());
  refresh(witnessed_);
  return std::ranges::all_of(sorted_, [&](const Witness* witness) {
    return read(witness->address, witness->bytes.size()) == witness->bytes;
  });
}

}  // namespace cutrace
