// What recording costs, with no GPU. The calls here are made up: they go straight to the recorder,
// and nothing runs between their two readings of the clock.
#include <benchmark/benchmark.h>

#include <memory>

#include "bench/scratch.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

[[gnu::noinline]] void record(ThreadRecorder& thread, Row row) {
  thread.prepare(row_of(row).type);
  thread.start(now_ns());
  if (row == Row::of_cuLaunchKernel) thread.launches(WorkKind::graph, 1);
  thread.finish(0, now_ns());
}

void read_clock(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(now_ns());
}

// A small ring wraps, and so stays on resident pages. A large one takes a fresh page for every 128
// calls.
void record_calls(benchmark::State& state, Row row, uint64_t capacity) {
  static std::unique_ptr<Scratch> scratch;
  if (state.thread_index() == 0) scratch = std::make_unique<Scratch>(capacity);
  ThreadRecorder* thread = nullptr;
  for ([[maybe_unused]] auto iteration : state) {
    if (thread == nullptr) [[unlikely]] {
      thread = &scratch->process.threads.acquire(static_cast<uint32_t>(state.thread_index()) + 1);
    }
    record(*thread, row);
  }
  if (state.thread_index() != 0) return;
  if (scratch->process.account.losses().events_overwritten == 0) {
    state.counters["bytes/call"] = static_cast<double>(scratch->process.writer.header().used) /
                                   static_cast<double>(state.iterations() * state.threads());
  }
  scratch.reset();
}

#define RECORDING(name, row)                                               \
  BENCHMARK_CAPTURE(record_calls, name##_resident, Row::row, 2 * mebibyte) \
      ->Threads(1)                                                         \
      ->Threads(8);                                                        \
  BENCHMARK_CAPTURE(record_calls, name##_sustained, Row::row, 256 * mebibyte)->Iterations(4'000'000)

BENCHMARK(read_clock);
RECORDING(call, of_cuEventRecord);
RECORDING(sync, of_cuStreamSynchronize);
RECORDING(launch, of_cuLaunchKernel);

}  // namespace
}  // namespace cutrace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  cutrace::trust_cycle_counter_if_stable();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
