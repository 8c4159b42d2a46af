#include "sampler/perf_ring.hpp"

#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <ctime>

#include "support/seccomp.hpp"

namespace cutrace {
namespace {

// The ring holds four samples. It is locked memory, of which a user gets 516 KiB for each core.
constexpr size_t ring_bytes = size_t{64} << 10;
constexpr uint32_t copied_stack_bytes = 16'000;

// The registers come in the order of their numbers.
struct SampleStart {
  perf_event_header header;
  uint64_t time_ns, abi;
#if defined(__x86_64__)
  uint64_t fp, sp, pc;
  static constexpr uint64_t link = 0;
  static constexpr uint64_t registers =
      1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP;
#else
  uint64_t fp, link, sp, pc;
  static constexpr uint64_t registers = 1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR |
                                        1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;
#endif
  uint64_t stack_bytes;  // those follow, and then how many of them could be read
};

Descriptor open_event(uint32_t tid, bool in_kernel, bool disabled) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_CPU_CLOCK;
  event.sample_period = PerfRing::period_ns;
  event.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = SampleStart::registers;
  event.sample_stack_user = copied_stack_bytes;
  event.disabled = disabled;
  event.exclude_kernel = !in_kernel;
  event.exclude_hv = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  // No one waits for it, and each wake-up would be another interrupt for the thread.
  event.watermark = 1;
  event.wakeup_watermark = ring_bytes;
  const UnusualCalls allowed;
  if (!allowed) return Descriptor::failed(EPERM);
  return Descriptor(syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

int PerfRing::refusal(uint32_t tid, bool in_kernel) {
  return open_event(tid, in_kernel, true).error();
}

PerfRing::PerfRing(uint32_t tid, bool in_kernel) : event_(open_event(tid, in_kernel, false)) {
  if (!event_) return;
  const auto page = static_cast<size_t>(getpagesize());
  const long address = syscall(SYS_mmap, nullptr, page + ring_bytes, PROT_READ | PROT_WRITE,
                               MAP_SHARED, event_.number(), 0L);
  if (address == -1) return;
  mapping_ = {reinterpret_cast<std::byte*>(address), page + ring_bytes};
  data_ = mapping_.subspan(page);
}

PerfRing::~PerfRing() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

void PerfRing::copy_out(void* to, uint64_t position, size_t bytes) const {
  const size_t offset = position % data_.size();
  const size_t first = std::min(bytes, data_.size() - offset);
  std::memcpy(to, data_.data() + offset, first);
  std::memcpy(static_cast<std::byte*>(to) + first, data_.data(), bytes - first);
}

bool PerfRing::take(PerfSample& sample) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(mapping_.data());
  const uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  while (control.data_tail < head) {
    const uint64_t tail = control.data_tail;
    SampleStart start{};
    copy_out(&start.header, tail, sizeof start.header);
    const bool is_whole = start.header.type == PERF_RECORD_SAMPLE &&
                          start.header.size == sizeof start + copied_stack_bytes + sizeof(uint64_t);
    if (is_whole) {
      uint64_t bytes = 0;
      copy_out(&start, tail, sizeof start);
      copy_out(&bytes, tail + sizeof start + copied_stack_bytes, sizeof bytes);
      record_.resize(copied_stack_bytes / sizeof(uint64_t));
      const std::span words(record_.data(), std::min(bytes / sizeof(uint64_t), record_.size()));
      copy_out(words.data(), tail + sizeof start, words.size_bytes());
      sample = {start.time_ns, {start.pc, start.sp, start.fp, start.link, words}};
    }
    std::atomic_ref(control.data_tail).store(tail + start.header.size, std::memory_order_release);
    if (is_whole) return true;
  }
  return false;
}

}  // namespace cutrace
