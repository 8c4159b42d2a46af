// What the driver's double does in place of a GPU: it gives each piece of work a start and an end.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "tests/doubles/tools.hpp"

namespace doubles {

// Sleeps for most of the time and spins for the rest, to return just after the moment.
inline void wait_until(uint64_t moment) {
  constexpr uint64_t spin_ns = 1'000'000;
  for (uint64_t time = now(); time < moment; time = now()) {
    if (moment - time > 2 * spin_ns)
      usleep(
          static_cast<useconds_t>(std::min<uint64_t>((moment - time - spin_ns) / 1000, 500'000)));
  }
}

struct Node {
  const char* kernel;
  uint64_t ns;
};

using Graph = std::deque<Node>;

struct Stream {
  uint32_t id = 0;
  bool blocking = true;
  uint64_t busy_until = 0;
  Graph* capture = nullptr;
};

enum class Memory { device, managed, pinned, registered, pooled };

class GpuModel {
 public:
  GpuModel() : streams_{Stream{7}}, legacy_(&streams_.front()) {}

  Stream* new_stream(bool blocking) {
    const std::lock_guard lock(mutex_);
    return &streams_.emplace_back(Stream{static_cast<uint32_t>(12 + streams_.size()), blocking});
  }

  Stream* stream(void* handle, bool per_thread) {
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number > 2) return static_cast<Stream*>(handle);
    if (number == 1 || (number == 0 && !per_thread)) return legacy_;
    thread_local Stream* own = new_stream(true);
    return own;
  }

  // The legacy stream and the blocking streams wait for each other.
  uint64_t ready_time(const Stream* stream) {
    const std::lock_guard lock(mutex_);
    return ready_locked(stream);
  }

  uint64_t idle_time() {
    const std::lock_guard lock(mutex_);
    uint64_t latest = 0;
    for (const Stream& stream : streams_) latest = std::max(latest, stream.busy_until);
    return latest;
  }

  void hold_until(Stream* stream, uint64_t moment) {
    const std::lock_guard lock(mutex_);
    stream->busy_until = std::max(stream->busy_until, moment);
  }

  void schedule(Stream* stream, GpuWork& work, uint64_t ns) {
    const std::lock_guard lock(mutex_);
    work.stream = stream->id;
    work.start = std::max(now(), ready_locked(stream)) + 200;
    work.end = stream->busy_until = work.start + ns + 100;
  }

  // The address freed last is handed out first, as the real driver's are.
  uint64_t allocate(Memory kind, uint32_t context, uint64_t address = 0) {
    const std::lock_guard lock(mutex_);
    if (address == 0 && !spare_.empty()) {
      address = spare_.back();
      spare_.pop_back();
    }
    if (address == 0) address = next_address_ += 4096;
    allocations_[address] = {kind, context};
    ++live_[static_cast<int>(kind)];
    return address;
  }

  bool holds(uint64_t address, std::initializer_list<Memory> kinds) {
    const std::lock_guard lock(mutex_);
    const auto found = allocations_.find(address);
    return found != allocations_.end() &&
           std::count(kinds.begin(), kinds.end(), found->second.first) > 0;
  }

  void release(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const Memory kind = allocations_.extract(address).mapped().first;
    --live_[static_cast<int>(kind)];
    if (kind != Memory::registered) spare_.push_back(address);
  }

  void destroy_context(uint32_t context) {
    const std::lock_guard lock(mutex_);
    std::erase_if(allocations_, [&](const auto& entry) {
      const auto [kind, owner] = entry.second;
      if (owner != context || kind == Memory::pooled) return false;
      --live_[static_cast<int>(kind)];
      return true;
    });
  }

  uint64_t live(Memory kind) const { return live_[static_cast<int>(kind)]; }

  std::atomic<uint64_t> pool_bytes{0};

 private:
  uint64_t ready_locked(const Stream* stream) const {
    uint64_t ready = stream->busy_until;
    if (stream != legacy_) return stream->blocking ? std::max(ready, legacy_->busy_until) : ready;
    for (const Stream& other : streams_) {
      if (other.blocking) ready = std::max(ready, other.busy_until);
    }
    return ready;
  }

  std::mutex mutex_;
  std::deque<Stream> streams_;
  Stream* legacy_;
  std::map<uint64_t, std::pair<Memory, uint32_t>> allocations_;
  std::vector<uint64_t> spare_;
  uint64_t next_address_ = uint64_t{1} << 40;
  std::atomic<uint64_t> live_[5] = {};
};

}  // namespace doubles
