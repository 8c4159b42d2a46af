// An attach's account beside the whole run's, and the file that is made of it.
#include "collect/wait_tracker.hpp"
#include "read/timeline_reader.hpp"
#include "session/attach_file.hpp"
#include "support/clock.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

class AttachTest : public RecorderTest {
 protected:
  struct Attached {
    Capture capture;
    Timeline timeline;
  };

  // As the hooks and CUPTI's callbacks would.
  void call(Row row, uint64_t duration_ns, bool is_hooked = true) {
    thread.prepare(row_of(row).type);
    thread.call.is_hooked = is_hooked;
    thread.call.subject = row == Row::of_cuLaunchKernel ? kernel : 0;
    thread.start(time_ns);
    if (CallTotals* attach = process.coverage.attach()) {
      thread.call.correlation = ++correlation;
      thread.share_with(*attach);
    }
    thread.finish(0, time_ns += duration_ns);
  }

  void launch_and_wait(uint64_t kernel_ns) {
    call(Row::of_cuLaunchKernel, 1000);
    batch.work.push_back({.correlation = correlation,
                          .start_ns = time_ns,
                          .end_ns = time_ns + kernel_ns,
                          .work = kernel});
    call(Row::of_cuCtxSynchronize, kernel_ns);
  }

  template <typename Step>
  Attached attach(Step&& step, uint64_t capacity = uint64_t{16} << 20) {
    Account& account = process.coverage.next_attach();
    AttachFile file(process, account, {folder, "attached", "", "host", capacity});
    WaitTracker tracker(process, account);
    process.coverage.start_collecting(account);
    time_ns = std::max(time_ns, now_ns());
    batch = {.complete_until_ns = UINT64_MAX};
    step(file);
    process.coverage.stop_collecting();
    tracker.advance(batch);
    tracker.finish();
    account.mark_ended(time_ns);
    file.update(true);
    FileSource source(file.writer().checked_path());
    Attached attached{read_capture(source), {}};
    attached.timeline = read_timeline(source, attached.capture);
    std::filesystem::remove(file.writer().checked_path());
    return attached;
  }

  ThreadRecorder& thread = process.threads.acquire(7);
  Ref kernel = process.works.named(WorkKind::kernel, "fill");
  uint64_t time_ns = now_ns();
  uint32_t correlation = 0;
  GpuRecords batch;
};

TEST_F(AttachTest, EachHasItsOwnFiguresAndTheRunHasThemAll) {
  launch_and_wait(90 * ms);
  for (const uint64_t kernel_ns : {30 * ms, 10 * ms}) {
    const auto [capture, timeline] = attach([&](AttachFile&) {
      launch_and_wait(kernel_ns);
      call(Row::of_cuMemGetInfo, 500, false);
    });
    EXPECT_TRUE(capture.problems.empty() && capture.has_flag(flag_attached));
    const CallFigures& sync = figures(capture, Row::of_cuCtxSynchronize);
    EXPECT_EQ(std::tuple(sync.count, sync.max_ns, sync.wait_ns),
              std::tuple(1U, kernel_ns, kernel_ns));
    EXPECT_EQ(sync.slowest.size(), 1U);
    EXPECT_EQ(capture.work(kernel).name, "fill");
    EXPECT_EQ(capture.work(kernel).max_ns, kernel_ns);
    EXPECT_EQ(capture.gpu_busy_ns(), kernel_ns);
    ASSERT_EQ(timeline.calls.size(), 3U);
    EXPECT_EQ(timeline.calls[0].tid, 7U);
    EXPECT_EQ(capture.sites.calls.at(timeline.gpu.at(0).site).count, 1U);
  }

  const Capture run = read();
  const CallFigures& sync = figures(run, Row::of_cuCtxSynchronize);
  EXPECT_EQ(std::tuple(sync.count, sync.total_ns, sync.wait_ns), std::tuple(3U, 130 * ms, 0U));
  EXPECT_EQ(figures(run, Row::of_cuMemGetInfo).count, 0U);
  EXPECT_EQ(figures(run, Row::of_cuLaunchKernel).records_expected, 0U);
  EXPECT_TRUE(run.header.mode == Mode::light && !run.has_gpu_records());
  EXPECT_EQ(run.rows<SpanBlock>().size(), 2U);
  FileSource source(path());
  const Timeline timeline = read_timeline(source, run);
  EXPECT_EQ(std::tuple(timeline.calls.size(), timeline.gpu.size()), std::tuple(6U, 0U));
}

TEST_F(AttachTest, EarlierAllocationsAreTheRunsAlone) {
  const auto device = [](const Capture& capture) { return capture.memory(MemoryKind::device); };
  process.ledger.add(1, {MemoryKind::device, 100, 0}, {});
  for (const uint64_t address : {2U, 3U}) {
    const Capture capture =
        attach([&](AttachFile&) {
          process.ledger.remove(address - 1, 0);
          process.ledger.add(address, {MemoryKind::device, 10 * address, 0}, {});
        }).capture;
    EXPECT_EQ(capture.header.earlier_frees, 1U);
    EXPECT_EQ(std::tuple(device(capture).allocations, device(capture).peak_bytes),
              std::tuple(1U, 10 * address));
    EXPECT_EQ(capture.sites.allocations.begin()->second.made_ns.size(), 1U);
  }
  const Capture run = read();
  EXPECT_EQ(std::tuple(device(run).allocations, device(run).live_bytes, run.header.earlier_frees),
            std::tuple(3U, 30U, 0U));
}

TEST_F(AttachTest, AFurtherOneTakesOnlyASpanOfTheRunsTables) {
  const auto table_bytes = [&] {
    return process.writer.used() - process.ring.size() * chunk_bytes;
  };
  std::vector<uint64_t> sizes;
  while (sizes.size() <= 50) {
    attach([&](AttachFile&) { launch_and_wait(ms); });
    sizes.push_back(table_bytes());
  }
  EXPECT_EQ(sizes.back(), sizes[1] + 49 * block_alignment);
}

TEST_F(AttachTest, ARingThatHasWrappedBeforeIsNoLoss) {
  while (process.account.losses().events_overwritten == 0) call(Row::of_cuEventRecord, 100);
  const Losses losses = attach([&](AttachFile&) { launch_and_wait(ms); }).capture.header.losses;
  EXPECT_EQ(losses.unattributed + losses.events_unwritten + losses.events_overwritten, 0U);
}

TEST_F(AttachTest, TheRunsOldNamesLeaveASmallFileRoomForItsOwn) {
  for (int i = 0; i < 20'000; ++i) process.writer.intern("step " + std::to_string(i));
  launch_and_wait(ms);
  const Capture capture =
      attach([&](AttachFile&) { launch_and_wait(ms); }, min_capture_bytes).capture;
  EXPECT_EQ(capture.call_name(row_of(Row::of_cuCtxSynchronize).type.id), "cuCtxSynchronize");
  EXPECT_EQ(figures(capture, Row::of_cuCtxSynchronize).wait_ns, ms);
}

TEST_F(AttachTest, ANameThatFindsNoRoomIsItsLossToo) {
  const auto fill_tables = [&](AttachFile&) {
    for (int i = 0; process.writer.intern(std::string(9000, 'x') + std::to_string(i)) != 0;) ++i;
  };
  EXPECT_EQ(attach(fill_tables, uint64_t{64} << 20).capture.header.losses.table_entries, 1U);
}

TEST_F(AttachTest, ASmallFileKeepsExactTotalsAndItsNewestEvents) {
  constexpr uint64_t rounds = 20'000;
  const auto step = [&](AttachFile& file) {
    for (uint64_t i = 1; i <= rounds; ++i) {
      call(Row::of_cuEventRecord, 100);
      if (i % 1000 == 0) file.update(false);
    }
  };
  const auto [capture, timeline] = attach(step, min_capture_bytes);
  EXPECT_EQ(figures(capture, Row::of_cuEventRecord).count, rounds);
  EXPECT_GT(capture.header.losses.events_overwritten, 0U);
  EXPECT_EQ(timeline.calls.size() + capture.header.losses.events_overwritten, rounds);
  EXPECT_EQ(timeline.calls.back().end_ns(), time_ns);
  EXPECT_EQ(read().header.losses.events_overwritten, 0U);
}

}  // namespace
}  // namespace cutrace
