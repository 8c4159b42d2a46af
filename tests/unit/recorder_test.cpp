// The recorder and the reader together. CI also runs these under ThreadSanitizer.
#include <sys/mman.h>

#include <fstream>
#include <thread>

#include "collect/wait_tracker.hpp"
#include "read/block_walk.hpp"
#include "support/clock.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

TEST_F(RecorderTest, FiguresComeBackExactly) {
  ThreadRecorder& thread = process.threads.acquire(1);
  for (uint64_t i = 1; i <= 100; ++i)
    record(thread, Row::of_cudaFree, i << 20, i * 1000, i % 10 == 0 ? 1 : 0);
  record(thread, Row::of_cudaFree, 0, uint64_t{1} << 50, 12345);
  const Capture capture = read();
  const CallFigures& free = figures(capture, Row::of_cudaFree);
  EXPECT_EQ(free.count, 101U);
  EXPECT_EQ(free.total_ns, 5'050'000 + (uint64_t{1} << 50));
  EXPECT_EQ(free.min_ns, 1000U);
  EXPECT_EQ(free.quantile(1), uint64_t{1} << 50);
  EXPECT_EQ(free.errors_by_name,
            (decltype(free.errors_by_name){{"cudaErrorInvalidValue", 10}, {"cudaError 12345", 1}}));
  ASSERT_EQ(free.slowest.size(), kept_slow_calls);
  EXPECT_EQ(free.slowest.back().duration_ns, 94'000U);
  EXPECT_EQ(capture.state, ProcessState::running);
}

TEST_F(RecorderTest, AnExitedThreadsBlocksPassToTheNextUnderItsOwnId) {
  for (uint32_t tid = 1; tid <= 3; ++tid) {
    ThreadRecorder& thread = process.threads.acquire(tid);
    record(thread, Row::of_cudaFree, tid, 10);
    process.threads.release(thread);
  }
  std::vector<uint32_t> tids;
  FileSource source(path());
  read_events(source, read(), [&](const CallEvent&, uint32_t tid) { tids.push_back(tid); });
  EXPECT_EQ(tids, (std::vector<uint32_t>{1, 2, 3}));
  EXPECT_EQ(process.ring.size(), 1U);
}

TEST_F(RecorderTest, UnknownBlocksAndEventsAreSkipped) {
  struct FutureEvent {
    uint8_t type = 200, words = 2, rest[14] = {};
  };
  auto* block = process.writer.append<DeviceBlock>(
      Need::detail, [](DeviceBlock&) {}, 500);
  block->header.type = static_cast<BlockType>(1000);
  EventWriter events(process.ring, process.account);
  events.write(FutureEvent{});
  events.write(GpuEvent{.correlation = 7});
  record(process.threads.acquire(1), Row::of_cudaFree, 1, 10);

  const Capture capture = read();
  EXPECT_TRUE(capture.problems.empty() && capture.devices.empty());
  EXPECT_EQ(figures(capture, Row::of_cudaFree).count, 1U);
  uint32_t correlation = 0;
  FileSource source(path());
  read_events(source, capture,
              [&](const GpuEvent& event, uint32_t) { correlation = event.correlation; });
  EXPECT_EQ(correlation, 7U);
}

TEST_F(RecorderTest, ACountThatChangesEveryIterationCannotFillTheTable) {
  ThreadRecorder& thread = process.threads.acquire(1);
  for (uint64_t i = 1; i <= 100'000; ++i) {
    process.ledger.add(i, {MemoryKind::managed, 1, 0}, {});
    if (i % 2 == 0) process.ledger.remove(i, 0);
    record(thread, Row::of_cudaStreamSynchronize, i, 1000);
  }
  const Capture capture = read();
  uint64_t samples = 0;
  for (const auto& [ref, cell] : capture.live_cells) samples += cell.block.count;
  EXPECT_EQ(samples, 100'000U);
  EXPECT_LT(capture.live_cells.size(), 200U);
}

TEST_F(RecorderTest, ACallIsJudgedOnlyOnceAllEarlierWorkHasArrived) {
  WaitTracker tracker(process, process.account);
  ThreadRecorder& thread = process.threads.acquire(1);
  const uint64_t start_ns = now_ns();
  thread.prepare(row_of(Row::of_cudaFree).type);
  thread.call.correlation = 2;
  thread.start(start_ns);
  thread.finish(0, start_ns + 1'000'000);
  tracker.advance({{}, start_ns});
  const Ref kernel = process.works.named(WorkKind::kernel, "_Z4fillPim");
  tracker.advance(
      {{{.correlation = 1, .start_ns = start_ns - 5, .end_ns = start_ns + 900'000, .work = kernel}},
       start_ns + 2'000'000});
  const Capture capture = read();
  EXPECT_EQ(figures(capture, Row::of_cudaFree).wait_ns, 900'000U);
  EXPECT_EQ(capture.work(figures(capture, Row::of_cudaFree).culprits.begin()->first).name,
            "fill(int*, unsigned long)");
}

TEST_F(RecorderTest, TheNodesOfOneLaunchMakeOneGraphHoweverTheyArrive) {
  WaitTracker tracker(process, process.account);
  process.works.describe_graph(5, {process.works.named(WorkKind::kernel, "node")});
  ThreadRecorder& thread = process.threads.acquire(1);
  const uint64_t start_ns = now_ns();
  const auto node = [&](uint64_t from_ns) {
    return GpuEvent{.correlation = 1,
                    .start_ns = start_ns + from_ns,
                    .end_ns = start_ns + from_ns + 10,
                    .kind = WorkKind::graph};
  };
  tracker.advance({{node(50)}, start_ns + 70});  // before the launch has returned
  thread.prepare(row_of(Row::of_cuGraphLaunch).type);
  thread.call.correlation = 1;
  thread.call.subject = process.works.graph(5);
  thread.start(start_ns);
  thread.finish(0, start_ns + 100);
  tracker.advance({{node(20)}, start_ns + 80});
  tracker.advance({{node(200)}, start_ns + 300});
  const Capture capture = read();
  const Work& graph = capture.work(process.works.graph(5));
  EXPECT_EQ(graph.count, 1U);
  EXPECT_EQ(graph.total_ns, 190U);
}

class LargeRecorderTest : public RecorderTest {
 protected:
  LargeRecorderTest() : RecorderTest(uint64_t{256} << 20) {}
};

TEST_F(LargeRecorderTest, WhatAWriterKeepsIsWithinTheReadersLimits) {
  for (int i = 0; i < 100'000; ++i) process.works.named(WorkKind::kernel, std::to_string(i));
  const Capture capture = read();
  EXPECT_GT(capture.works.size(), 40'000U);
  EXPECT_GT(capture.header.losses.table_entries, 0U);
  EXPECT_TRUE(capture.problems.empty());
}

TEST_F(RecorderTest, AFaultLeavesNoMarkOnWhatHasReplacedTheCapture) {
  DiskFile file;
  ASSERT_EQ(file.create(folder, "replaced"), 0);
  const std::string name(file.path()), content(4096, '@');
  void* page = mmap(nullptr, content.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(file.map(static_cast<std::byte*>(page), content.size()), 0);
  std::ofstream(name) << content;
  EXPECT_EQ(file.map_privately(static_cast<std::byte*>(page), content.size(), flag_file_short), 0);
  file.let_go();
  munmap(page, content.size());
  std::string now;
  std::ifstream(name) >> now;
  EXPECT_EQ(now, content);
}

class SmallRecorderTest : public RecorderTest {
 protected:
  SmallRecorderTest() : RecorderTest(min_capture_bytes) {}
};

TEST_F(SmallRecorderTest, NamesPastTheLimitShareOneRow) {
  Ref last = 0;
  for (int i = 0; i < 5000; ++i)
    last = process.works.named(WorkKind::kernel, std::string(200, 'k') + std::to_string(i));
  record(process.threads.acquire(1), Row::of_cudaFree, 1, 10);
  const Capture capture = read();
  EXPECT_EQ(capture.work(last).name, "(others, past the size limit)");
  EXPECT_GT(capture.header.losses.table_entries, 0U);
  EXPECT_EQ(figures(capture, Row::of_cudaFree).count, 1U);
}

TEST_F(SmallRecorderTest, WritersAndReadersRaceWhileTheRingWraps) {
  constexpr uint64_t threads = 4;
  constexpr uint64_t rounds = 20'000;
  std::atomic<uint64_t> finished{0};
  std::vector<std::thread> writers;
  for (uint32_t tid = 1; tid <= threads; ++tid) {
    writers.emplace_back([&, tid] {
      ThreadRecorder& thread = process.threads.acquire(tid);
      for (uint64_t i = 0; i < rounds; ++i) {
        process.ledger.add(tid, {MemoryKind::managed, 8, 0}, {});
        record(thread, Row::of_cudaLaunchKernel, i * tid, i * tid + 1);
        process.ledger.remove(tid, 0);
        record(thread, Row::of_cudaStreamSynchronize, i * tid, i * tid + 1, i % 100 == 0 ? 1 : 0);
      }
      process.threads.release(thread);
      ++finished;
    });
  }

  EventTail tail(process.ring, whole_run);
  WaitTracker tracker(process, process.account);
  uint64_t seen = 0;
  uint64_t torn = 0;
  const auto check = [&](const CallEvent& event, uint32_t tid) {
    torn += event.duration_ns != event.start_ns + 1 || event.start_ns % tid != 0 ? 1 : 0;
    ++seen;
  };
  uint64_t missed = 0;
  for (bool last = false; !last;) {
    last = finished == threads;
    missed += tail.poll(check);
    tracker.advance({{}, now_ns()});
    WriterSource source(process.writer);
    EXPECT_TRUE(read_capture(source).problems.empty());
  }
  for (std::thread& writer : writers) writer.join();

  const Capture capture = read();
  EXPECT_EQ(torn, 0U);
  // Where a thread took over another's chunk, there is one more event to say so.
  EXPECT_NEAR(static_cast<double>(seen + missed + capture.header.losses.events_unwritten),
              2 * threads * rounds, threads);
  EXPECT_EQ(figures(capture, Row::of_cudaLaunchKernel).count, threads * rounds);
  EXPECT_EQ(figures(capture, Row::of_cudaStreamSynchronize).errors, threads * rounds / 100);
  EXPECT_EQ(capture.memory(MemoryKind::managed).allocations, threads * rounds);
  EXPECT_EQ(capture.memory(MemoryKind::managed).live, 0U);
  EXPECT_GT(capture.header.losses.events_overwritten, 0U);
  EXPECT_LE(std::filesystem::file_size(path()), min_capture_bytes);
}

}  // namespace
}  // namespace cutrace
