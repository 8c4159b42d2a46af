#include "record/failures.hpp"

#include "calls/driver_queries.hpp"
#include "calls/error_names.hpp"
#include "memory/live_count.hpp"
#include "record/recorder.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

FailedCall open_call_of(ThreadRecorder& thread, bool in_place) {
  CurrentCall& call = thread.call;
  return {call.start_ns,
          in_place ? thread.origin.whole_stack(call) : call.stack,
          thread.origin.range(),
          thread.id(),
          call.type->id,
          thread.device(),
          0};
}

}  // namespace

[[gnu::cold, gnu::noinline]] void Failures::call_failed(ThreadRecorder& thread, int result,
                                                        bool in_place) {
  const CallType& type = *thread.call.type;
  // An allocation may have wanted the host's memory, and cuInit wants nothing else.
  if (result == out_of_memory_error && type.category != Category::allocate &&
      &type != &row_of(Row::of_cuInit).type) {
    ran_out(open_call_of(thread, in_place), 0, std::nullopt);
  }
  if (!is_gpu_fault(result) || has_fault_.exchange(true)) return;
  const FailedCall failed = open_call_of(thread, in_place);
  const Ref name = process_.writer.intern(error_name(type.api, result), Need::essential);
  const Ref work = type.category == Category::launch ? thread.call.subject : 0;
  process_.account.append<FaultBlock>(Need::waits, [&](FaultBlock& block) {
    block = {block.header, failed, result, name, work, 0};
  });
}

[[gnu::cold, gnu::noinline]] void Failures::allocation_failed(ThreadRecorder& thread,
                                                              uint64_t bytes) {
  ran_out(open_call_of(thread, true), bytes, std::nullopt);
}

// A program may probe for what fits, over and over. So a long list is not made anew each time.
void Failures::list_holders(OutOfMemoryBlock& block) {
  constexpr uint64_t quick_ns = 1'000'000, times_its_cost = 50;
  const uint64_t from_ns = now_ns();
  if (from_ns < list_again_ns_) return;
  const DeviceId device = device_id(block.failed.device);
  block.allocated_bytes = keep_largest(process_.ledger.holders_on(device), block.allocations);
  block.tensor_bytes = keep_largest(process_.holdings.tensors_on(device), block.tensors);
  const uint64_t cost_ns = now_ns() - from_ns;
  list_again_ns_ = cost_ns > quick_ns ? from_ns + times_its_cost * cost_ns : 0;
}

[[gnu::cold, gnu::noinline]] void Failures::ran_out(const FailedCall& failed, uint64_t bytes,
                                                    std::optional<uint64_t> cache_bytes) {
  const bool may_ask = !process_.may_be_capturing() && failed.device == device_id(current_device());
  const DeviceMemory memory = may_ask ? device_memory_now() : DeviceMemory{};
  const std::lock_guard lock(mutex_);
  if (block_ == nullptr) {
    block_ = process_.account.append<OutOfMemoryBlock>(Need::waits, [](OutOfMemoryBlock&) {});
  }
  if (block_ == nullptr) return add_shared(process_.account.losses().table_entries, 1);
  block_->failed = failed;
  block_->wanted_bytes = bytes;
  block_->free_bytes = memory.free_bytes;
  block_->total_bytes = memory.total_bytes;
  block_->cache_bytes = cache_bytes.value_or(process_.holdings.cache_bytes_on(failed.device));
  if (cache_bytes) list_again_ns_ = 0;
  list_holders(*block_);
  publish(block_->count, block_->count + 1);
}

}  // namespace cutrace
