// What recording and reporting cost, with no GPU. The calls here are made up: they go straight to
// the recorder, and nothing runs between their two readings of the clock.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <utility>

#include "collect/wait_tracker.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

constexpr uint64_t mebibyte = 1 << 20;

// A recorder whose file goes with it.
class Scratch {
 public:
  explicit Scratch(uint64_t capacity)
      : process({new_folder(), "bench", "bench", "host", capacity}) {}
  ~Scratch() { std::filesystem::remove_all(folder); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string folder;
  Recorder process;

 private:
  std::string new_folder() {
    folder = std::filesystem::temp_directory_path() / "cutrace-bench-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
    return folder;
  }
};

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

// Bursts of launches, each with its kernel's record, and then a sync.
void fill(Recorder& process, uint64_t launches) {
  ThreadRecorder& thread = process.threads.acquire(1);
  process.coverage.start_collecting(process.account);
  WaitTracker tracker(process, process.account);
  std::vector<Ref> kernels(100);
  for (Ref& kernel : kernels) {
    kernel =
        process.works.named(WorkKind::kernel, "kernel" + std::to_string(&kernel - kernels.data()));
  }
  uint64_t time_ns = now_ns();
  uint32_t correlation = 0;
  const auto call = [&](Row row, Ref work) {
    thread.prepare(row_of(row).type);
    thread.start(time_ns);
    thread.call.correlation = ++correlation;
    thread.call.subject = work;
    thread.finish(0, time_ns += 5000);
  };
  const Ref shape =
      process.shapes.intern(process.account, {{256, 1, 1}, {128, 1, 1}, {}, 32, 0, 0, 0, 0});
  constexpr size_t records_in_a_flush = 20'000;
  GpuRecords batch;
  for (uint64_t made = 0; made < launches; made += kernels.size()) {
    for (const Ref kernel : kernels) {
      call(Row::of_cuLaunchKernel, kernel);
      batch.work.push_back({.stream_kind = StreamKind::blocking,
                            .correlation = correlation,
                            .start_ns = time_ns,
                            .end_ns = time_ns + 1000,
                            .work = kernel,
                            .detail = shape});
    }
    call(Row::of_cuCtxSynchronize, 0);
    batch.complete_until_ns = time_ns;
    if (batch.work.size() >= records_in_a_flush) tracker.advance(std::exchange(batch, {}));
  }
  tracker.advance(batch);
  process.account.mark_ended(now_ns());
}

// The command itself, on a capture that has all but filled its ring.
void report(benchmark::State& state) {
  const auto capacity = static_cast<uint64_t>(state.range(0)) * mebibyte;
  Scratch scratch(capacity);
  const uint64_t launches = scratch.process.writer.max_chunks() * ChunkBlock::capacity /
                            (8 * CallEvent::least_words + sizeof(GpuEvent) + 1);
  fill(scratch.process, launches);
  if (scratch.process.account.losses().events_overwritten > 0)
    return state.SkipWithError("the ring wrapped");
  sync();  // so that the report does not share the machine with the writing back of its input
  std::string command = std::filesystem::canonical("/proc/self/exe").parent_path() / "../cutrace";
  std::string words[] = {command, "report", "-o", scratch.folder + "/report", scratch.folder};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(),
                       words[3].data(), words[4].data(), nullptr};
  rusage usage{};
  for ([[maybe_unused]] auto iteration : state) {
    const pid_t child = fork();
    if (child == 0) _exit(execv(arguments[0], arguments));
    int status = 0;
    if (wait4(child, &status, 0, &usage) != child || status != 0) {
      return state.SkipWithError("cutrace report failed");
    }
  }
  const auto bytes = static_cast<double>(scratch.process.writer.header().used);
  state.counters["user s"] = static_cast<double>(usage.ru_utime.tv_sec) +
                             static_cast<double>(usage.ru_utime.tv_usec) / 1e6;
  state.counters["file MiB"] = bytes / mebibyte;
  state.counters["memory/file"] = static_cast<double>(usage.ru_maxrss) * 1024 / bytes;
  state.counters["bytes/(call+kernel)"] = bytes / static_cast<double>(launches);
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

// 256 MiB, the default, holds 192 MiB of events, and 1,984 MiB holds ten times that.
BENCHMARK(report)->Arg(256)->Arg(1984)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace cutrace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  cutrace::trust_cycle_counter_if_stable();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
