#include "hooks/tensors.hpp"

#include "hooks/hooks.hpp"
#include "record/call_flow.hpp"
#include "record/host.hpp"
#include "record/recorder.hpp"
#include "support/clock.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// A c10::Device has a byte for its type, and then one for its index.
bool is_cuda(uint64_t device) { return (device & 0xff) == 1; }
DeviceId ordinal_of(uint64_t device) { return device_id(static_cast<int8_t>(device >> 8)); }

template <typename Step>
void with_recorder(uint64_t device, Step step) noexcept {
  if (!is_cuda(device) || inside_tracer || !hooks_source.follow_tensors()) return;
  shielded([&] {
    Recorder* process = host().recorder_if_made();
    if (process == nullptr) return;
    process->writer.check_file();
    step(*process);
  });
}

}  // namespace

[[gnu::hot]] void note_tensor(void* address, int64_t bytes, size_t cache_bytes,
                              uint64_t device) noexcept {
  with_recorder(device, [&](Recorder& process) {
    const Holdings::Item tensor{Held::tensor, ordinal_of(device),
                                reinterpret_cast<uint64_t>(address),
                                static_cast<uint64_t>(bytes < 0 ? -bytes : bytes)};
    Holdings& holdings = process.holdings;
    if (bytes < 0) return holdings.remove_tensor(tensor, cache_bytes);
    if (tensor.bytes < Holdings::large_tensor_bytes && !process.totals.has_gpu_records() &&
        !holdings.is_growing(Held::tensor)) {
      return holdings.add_passing_tensor(tensor, cache_bytes);
    }
    Origin origin{.time_ns = now_ns()};
    if (ThreadRecorder* thread = own_thread_recorder()) {
      origin.stack = thread->origin.walker().python_or_native(0);
      origin.range = thread->origin.range();
    }
    holdings.add(tensor, origin, cache_bytes);
  });
}

void note_refused_tensor(int64_t bytes, size_t cache_bytes, uint64_t device) noexcept {
  with_recorder(device, [&](Recorder& process) {
    ThreadRecorder* thread = own_thread_recorder();
    if (thread == nullptr) return;
    const FailedCall failed{now_ns(),
                            thread->origin.walker().python_or_native(0),
                            thread->origin.range(),
                            thread->id(),
                            0,
                            ordinal_of(device),
                            0};
    process.failures.ran_out(failed, static_cast<uint64_t>(bytes), cache_bytes);
  });
}

}  // namespace cutrace
