// What the collector thread makes of stalls, paging records and GPU work.
#include "analysis/allocations.hpp"
#include "collect/wait_tracker.hpp"
#include "read/timeline_reader.hpp"
#include "tests/unit/recorder_fixture.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {
namespace {

constexpr uint64_t mebibyte = 1 << 20;

TEST_F(RecorderTest, OverlapsOfWorkCountOnceInAnyOrderAndForEachDevice) {
  process.devices.add(0);
  process.devices.add(1);
  process.coverage.start_collecting(process.account);
  BusyTime busy(process.account);
  busy.add_work({.start_ns = 50, .end_ns = 70});
  busy.advance(10);
  busy.add_work({.start_ns = 10, .end_ns = 60});
  busy.add_work({.start_ns = 20, .end_ns = 30});
  busy.add_work({.device = 1, .start_ns = 65, .end_ns = 80});
  busy.add_work({.start_ns = 100, .end_ns = 105});
  busy.advance(UINT64_MAX);
  const Capture capture = read();
  EXPECT_EQ(capture.header.gpu_busy_ns, 75U);
  EXPECT_EQ(capture.device(0)->busy_ns, 65U);
  EXPECT_EQ(capture.device(1)->busy_ns, 15U);
}

TEST(PendingStalls, NestedStallsCountOnceAndOnlyInsideTheirCall) {
  PendingStalls pending;
  pending.add({{StallRecord::load, 7, 90, 200},
               {StallRecord::jit, 7, 120, 160},
               {StallRecord::tracer, 7, 150, 170},
               {StallRecord::queue, 8, 100, 300}});
  const CallEvent call{.start_ns = 100, .duration_ns = 200, .correlation = 7};
  const Stalls stalls = pending.take(call).stalls;
  EXPECT_EQ(std::tuple(stalls.tracer_ns, stalls.jit_ns, stalls.load_ns, stalls.queue_ns),
            std::tuple(20U, 30U, 50U, 0U));
  EXPECT_EQ(pending.take(call).stalls.total_ns(), 0U);
}

TEST(LiveSeries, PeaksSurviveWidening) {
  LiveSeries series{};
  series.record(1000, {0, 0}, {1, 10});
  series.record(2000, {1, 10}, {9, 90});
  series.record(3000, {9, 90}, {2, 20});
  series.record(1000 + 640 * ms, {2, 20}, {3, 30});
  const LivePoint now{3, 30};
  EXPECT_EQ(series.peak(0, 999, now).count, 0U);
  EXPECT_EQ(series.peak(0, ms, now).bytes, 90U);
  EXPECT_EQ(series.peak(100 * ms, 500 * ms, now).count, 2U);
  EXPECT_EQ(series.peak(5000 * ms, 6000 * ms, now).count, 3U);
}

class PagingTest : public RecorderTest {
 protected:
  Ref allocate(uint64_t address, uint64_t bytes, uint32_t line, uint64_t time_ns) {
    const NativeFrame frame{0, line};
    const Ref stack = process.stacks.native({&frame, 1}, false);
    return process.ledger
        .add(address, {MemoryKind::managed, bytes, 1}, {stack, 0, 1, false, time_ns})
        .in_run.site;
  }

  void run_kernel(uint64_t start_ns, uint64_t end_ns) {
    batch.work.push_back({.start_ns = start_ns, .end_ns = end_ns, .work = kernel});
  }

  void move(PagingEvent::Kind kind, uint64_t time_ns, uint64_t bytes) {
    batch.paging.push_back({.kind = kind,
                            .start_ns = time_ns,
                            .end_ns = time_ns + ms,
                            .address = mebibyte,
                            .amount = bytes});
  }

  std::vector<std::string_view> finding_ids() {
    tracker.advance(batch);
    const Capture capture = read();
    std::vector<std::string_view> ids;
    for (const Finding& finding : Analysis(capture, {}).findings) ids.push_back(finding.id);
    return ids;
  }

  WaitTracker tracker{process, process.account};
  GpuRecords batch{.complete_until_ns = UINT64_MAX};
  Ref kernel = process.works.named(WorkKind::kernel, "touch");
};

TEST_F(PagingTest, ARecordGoesToTheAllocationThatHadItsAddressThen) {
  const Ref first = allocate(mebibyte, mebibyte, 1, 10 * ms);
  process.ledger.remove(mebibyte, 30 * ms);
  const Ref second = allocate(mebibyte, mebibyte, 2, 40 * ms);
  run_kernel(45 * ms, 55 * ms);
  move(PagingEvent::to_device, 50 * ms, 200);
  move(PagingEvent::to_host, 20 * ms, 100);
  tracker.advance(batch);
  const std::vector<PagingBlock> blocks = read().rows<PagingBlock>();
  ASSERT_EQ(blocks.size(), 2U);
  EXPECT_EQ(std::tuple(blocks[0].allocation_site, blocks[0].work, blocks[0].figures.to_host_bytes),
            std::tuple(first, 0U, 100U));
  EXPECT_EQ(
      std::tuple(blocks[1].allocation_site, blocks[1].work, blocks[1].figures.to_device_bytes),
      std::tuple(second, kernel, 200U));
  FileSource source(path());
  const auto events = read_timeline(source, read()).all<PagingEvent>();
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(std::tuple(events[0].kind, events[0].amount), std::tuple(PagingEvent::to_host, 100U));
}

TEST_F(PagingTest, EachRunOfAKernelIsJudgedByItself) {
  allocate(mebibyte, mebibyte, 1, 0);
  run_kernel(10 * ms, 14 * ms);
  run_kernel(20 * ms, 120 * ms);
  for (const uint64_t start_ns : {10 * ms, 20 * ms}) {
    batch.paging.push_back({.kind = PagingEvent::gpu_fault,
                            .start_ns = start_ns,
                            .end_ns = start_ns + 3 * ms,
                            .address = mebibyte,
                            .amount = 1});
  }
  EXPECT_EQ(finding_ids(), std::vector<std::string_view>{"page-faults"});
  const PagingFigures figures = read().rows<PagingBlock>().at(0).figures;
  EXPECT_EQ(std::tuple(figures.fault_ns, figures.bound_fault_ns, figures.bound_runs),
            std::tuple(6 * ms, 3 * ms, 1U));
}

TEST_F(PagingTest, OneTripOfASmallBufferIsNoPingPong) {
  allocate(mebibyte, 4, 1, 0);
  move(PagingEvent::to_device, 10 * ms, 65536);
  move(PagingEvent::to_host, 20 * ms, 65536);
  EXPECT_TRUE(finding_ids().empty());
}

TEST_F(PagingTest, StreamingThroughALargeBufferIsNoPingPong) {
  allocate(mebibyte, 100 * mebibyte, 1, 0);
  for (uint64_t piece = 1; piece <= 100; ++piece) {
    move(PagingEvent::to_device, 10 * piece * ms, mebibyte);
    move(PagingEvent::to_host, (10 * piece + 5) * ms, mebibyte);
  }
  EXPECT_TRUE(finding_ids().empty());
}

}  // namespace
}  // namespace cutrace
