// What the driver's double does in place of a GPU: it gives each piece of work a start and an end.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tests/doubles/tools.hpp"

// The clock's double has it, where that is preloaded.
extern "C" [[gnu::weak]] void double_wait_until(uint64_t moment);

namespace doubles {

// The thread has seen all that had happened by then.
inline thread_local uint64_t waited_until = 0;

// On the real clock it sleeps for most of the time and spins for the rest, to return just after the
// moment.
inline void wait_until(uint64_t moment) {
  waited_until = std::max(waited_until, moment);
  if (double_wait_until != nullptr) return double_wait_until(moment);
  constexpr uint64_t spin_ns = 1'000'000;
  for (uint64_t time = now(); time < moment; time = now()) {
    if (moment - time > 2 * spin_ns)
      usleep(
          static_cast<useconds_t>(std::min<uint64_t>((moment - time - spin_ns) / 1000, 500'000)));
  }
}

[[noreturn]] inline void misuse(const char* what) {
  std::fprintf(stderr, "the driver's double: %s\n", what);
  std::abort();
}

struct Node {
  const char* kernel;
  uint64_t ns;
};

using Graph = std::deque<Node>;

struct Stream {
  uint32_t id = 0, context = 0, device = 0;
  bool blocking = true;
  uint64_t busy_until = 0;
  Graph* capture = nullptr;
  bool is_destroyed = false;
};

enum class Memory { device, managed, pinned, registered, pooled };

struct Allocation {
  Memory kind;
  uint32_t context;
  uint64_t bytes = 0;
  std::optional<uint32_t> resident_on{};  // for managed memory, which starts on the host
};

inline thread_local uint32_t current_context = 0;

class GpuModel {
 public:
  // Context 0 stands for none, so that a call that is made without one has somewhere to go.
  GpuModel() { new_context(0); }

  // Ids are in the order of creation, and say nothing of the device.
  uint32_t new_context(uint32_t device) {
    const std::lock_guard lock(mutex_);
    const auto context = static_cast<uint32_t>(legacy_.size());
    legacy_.push_back(
        &streams_.emplace_back(Stream{context <= 1 ? 7 : ++last_stream_, context, device}));
    return context;
  }

  std::optional<uint32_t> device_of(uint32_t context) {
    const std::lock_guard lock(mutex_);
    if (context == 0 || context >= legacy_.size()) return std::nullopt;
    return legacy_[context]->device;
  }

  Stream* new_stream(bool blocking, uint32_t context = current_context) {
    const std::lock_guard lock(mutex_);
    return &streams_.emplace_back(
        Stream{++last_stream_, context, legacy_.at(context)->device, blocking});
  }

  // The context matters only to the handles of default streams.
  Stream* stream(void* handle, bool per_thread, uint32_t context = current_context) {
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number > 2) {
      if (static_cast<Stream*>(handle)->is_destroyed) misuse("a destroyed stream was used");
      return static_cast<Stream*>(handle);
    }
    if (number == 1 || (number == 0 && !per_thread)) {
      const std::lock_guard lock(mutex_);
      return legacy_.at(context);
    }
    // With no destructor, since a thread may call CUDA from those of its other variables.
    thread_local std::array<Stream*, 32> own{};
    if (own.at(context) == nullptr) own[context] = new_stream(true, context);
    return own[context];
  }

  // In each context, the legacy stream and the blocking streams wait for each other.
  uint64_t ready_time(const Stream* stream) {
    const std::lock_guard lock(mutex_);
    return ready_locked(stream);
  }

  uint64_t idle_time(uint32_t context) {
    const std::lock_guard lock(mutex_);
    uint64_t latest = 0;
    for (const Stream& stream : streams_) {
      if (stream.context == context) latest = std::max(latest, stream.busy_until);
    }
    return latest;
  }

  void hold_until(Stream* stream, uint64_t moment) {
    const std::lock_guard lock(mutex_);
    stream->busy_until = std::max(stream->busy_until, moment);
  }

  // With DOUBLE_QUEUES, streams share that many. What waits in one holds up all that follows in it.
  void hold_queue_until(const Stream* stream, uint64_t moment) {
    const std::lock_guard lock(mutex_);
    if (queues_.empty()) return;
    uint64_t& held_until = queues_[stream->id % queues_.size()];
    held_until = std::max(held_until, moment);
  }

  void schedule(Stream* stream, GpuWork& work, uint64_t ns) {
    const std::lock_guard lock(mutex_);
    work.stream = stream->id;
    work.context = stream->context;
    work.device = stream->device;
    const uint64_t held_until = queues_.empty() ? 0 : queues_[stream->id % queues_.size()];
    work.start = std::max({now(), ready_locked(stream), held_until}) + 200;
    work.end = stream->busy_until = work.start + ns + 100;
  }

  // The address freed last is handed out first, as the real driver's are.
  uint64_t allocate(Memory kind, uint64_t bytes, uint64_t address = 0) {
    const std::lock_guard lock(mutex_);
    if (address == 0 && !spare_.empty()) {
      address = spare_.back();
      spare_.pop_back();
    }
    if (address == 0) address = std::exchange(next_address_, ((next_address_ + bytes) | 4095) + 1);
    allocations_.insert_or_assign(address, Allocation{kind, current_context, bytes});
    ++live_[static_cast<int>(kind)];
    return address;
  }

  std::optional<Allocation> allocation_at(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto found = allocations_.find(address);
    return found != allocations_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool holds(uint64_t address, std::initializer_list<Memory> kinds) {
    const auto found = allocation_at(address);
    return found && std::count(kinds.begin(), kinds.end(), found->kind) > 0;
  }

  // Returns the device that the managed allocation was on, or nothing for the host.
  std::optional<uint32_t> migrate(uint64_t address, uint32_t device) {
    const std::lock_guard lock(mutex_);
    return std::exchange(allocations_.at(address).resident_on, device);
  }

  void release(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const Memory kind = allocations_.extract(address).mapped().kind;
    --live_[static_cast<int>(kind)];
    if (kind != Memory::registered) spare_.push_back(address);
  }

  // A primary context keeps its handle when it is destroyed, and begins another life.
  uint64_t life_of(uint32_t context) {
    const std::lock_guard lock(mutex_);
    return lives_[context];
  }

  void destroy_context(uint32_t context) {
    const std::lock_guard lock(mutex_);
    ++lives_[context];
    std::erase_if(allocations_, [&](const auto& entry) {
      const Allocation& held = entry.second;
      if (held.context != context || held.kind == Memory::pooled) return false;
      --live_[static_cast<int>(held.kind)];
      return true;
    });
  }

  uint64_t device_bytes() {
    const std::lock_guard lock(mutex_);
    uint64_t bytes = 0;
    for (const auto& [address, held] : allocations_)
      bytes += held.kind == Memory::device ? held.bytes : 0;
    return bytes;
  }

  uint64_t live(Memory kind) const { return live_[static_cast<int>(kind)]; }

  std::atomic<uint64_t> pool_bytes{0};

 private:
  uint64_t ready_locked(const Stream* stream) const {
    const Stream* legacy = legacy_[stream->context];
    uint64_t ready = stream->busy_until;
    if (stream != legacy) return stream->blocking ? std::max(ready, legacy->busy_until) : ready;
    for (const Stream& other : streams_) {
      if (other.blocking && other.context == stream->context)
        ready = std::max(ready, other.busy_until);
    }
    return ready;
  }

  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::vector<Stream*> legacy_;  // by context
  std::vector<uint64_t> queues_ =
      std::vector<uint64_t>(static_cast<size_t>(setting("DOUBLE_QUEUES")));
  std::map<uint32_t, uint64_t> lives_;
  uint32_t last_stream_ = 12;
  std::map<uint64_t, Allocation> allocations_;
  std::vector<uint64_t> spare_;
  uint64_t next_address_ = (uint64_t{1} << 40) + 4096;
  std::atomic<uint64_t> live_[5] = {};
};

}  // namespace doubles
