// Findings that the doubles cannot bring about, on captures that are built here.
#include <gtest/gtest.h>

#include "analysis/allocations.hpp"
#include "analysis/event_waits.hpp"
#include "tests/unit/recorder_fixture.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {
namespace {

// One second of a process with two GPUs. GPU 0 runs `tiny`, and GPU 1 runs `slow`.
class TwoGpus : public testing::Test {
 protected:
  static constexpr uint64_t us = 1000, run_ns = 1'000'000'000;
  static constexpr CallId launch = 1, allocate = 2, sync_all = 9;
  static constexpr Ref tiny = 10, slow = 11;

  TwoGpus() {
    capture.strings = std::make_unique<std::map<Ref, std::string>>();
    capture.header.mode = Mode::full;
    capture.header.flags = flag_had_gpu | flag_had_stalls;
    capture.last_ns = run_ns;
    capture.calls[launch] = {"cudaLaunchKernel", {}, Api::runtime, Category::launch, {}};
    capture.calls[allocate] = {"cudaHostAlloc", {}, Api::runtime, Category::allocate, {}};
    for (auto& [id, call] : capture.calls) call.figures.count = 1;
    add_work(tiny, "tiny", 0, run_ns / 100);
    add_work(slow, "slow", 1, run_ns / 2);
  }

  // A kernel's launches have a site of the same number.
  void add_work(Ref ref, std::string_view name, DeviceId device, uint64_t total_ns) {
    Work& work = capture.works[ref];
    work.name = name;
    work.total_ns += total_ns;
    work.by_device[device].total_ns = total_ns;
    SiteBlock& site = capture.sites.calls[ref];
    site.call = launch;
    site.device = device;
    site.subject = ref;
    site.count = 1;
  }

  void add_call(CallId call, uint32_t tid, Ref site, uint64_t start_ns, uint64_t duration_ns) {
    TimedCall& event = timeline.calls.emplace_back();
    event.start_ns = start_ns;
    event.duration_ns = duration_ns & CallEvent::longest_ns;
    event.call = call;
    event.site = site;
    event.device = site == tiny ? 0 : 1;
    event.submits = call == launch;
    event.tid = tid;
  }

  void add_sync(uint64_t start_ns, uint64_t duration_ns) {
    add_call(sync_all, 1, 0, start_ns, duration_ns);
    timeline.calls.back().drains = Drains::any;
  }

  // Thread 1 launches a kernel of 1 µs on GPU 0 every 50 µs, for 250 ms.
  void starve_first_gpu() {
    for (uint64_t at_ns = 0; at_ns < run_ns / 4; at_ns += 50 * us) {
      timeline.submitters.push_back(static_cast<uint32_t>(timeline.calls.size()));
      timeline.gpu.push_back({.start_ns = at_ns + 5 * us, .end_ns = at_ns + 6 * us, .work = tiny});
      add_call(launch, 1, tiny, at_ns, 4 * us);
    }
  }

  void fill_queue(Ref site, uint32_t tid) {
    capture.sites.calls.at(site).stalls.queue_ns = run_ns / 2;
    capture.sites.calls.at(site).queue_calls = 300;
    add_call(launch, tid, site, run_ns / 2, run_ns / 2);
  }

  using Found = std::vector<std::tuple<std::string_view, int, Ref>>;
  Found found() const {
    const Analysis analysis(capture, {}, {.timeline = &timeline});
    Found all;
    for (const Finding& finding : analysis.findings) {
      all.emplace_back(finding.id, finding.device.value_or(no_device), finding.culprit);
    }
    return all;
  }

  Capture capture;
  Timeline timeline;
};

TEST_F(TwoGpus, EachFullQueueBlamesItsOwnGpusKernel) {
  fill_queue(tiny, 1);
  fill_queue(slow, 2);
  EXPECT_EQ(found(), (Found{{"queue-full", 0, tiny}, {"queue-full", 1, slow}}));
}

TEST_F(TwoGpus, AnotherThreadsFullQueueDoesNotExplainAStarvedGpu) {
  starve_first_gpu();
  fill_queue(slow, 2);
  EXPECT_EQ(found(), (Found{{"launch-bound", 0, tiny}, {"queue-full", 1, slow}}));
}

TEST_F(TwoGpus, InLightOnlyAPromptSyncOfItsOwnStreamShowsThatABurstWasLaunchBound) {
  capture.header.mode = Mode::light;
  capture.header.flags = 0;
  for (uint64_t at_ns = 0; at_ns < run_ns / 4; at_ns += 5 * us) {
    add_call(launch, 1, tiny, at_ns, 4 * us);
    timeline.calls.back().outcome = stream_key(64);
  }
  add_call(allocate, 1, tiny, run_ns / 4, us);
  TimedCall& sync = timeline.calls.back();
  sync.scope = WaitScope::sync_stream;
  sync.drains = Drains::stream;
  sync.outcome = stream_key(128);
  EXPECT_EQ(found(), Found{});
  sync.outcome = stream_key(64);
  ASSERT_EQ(found().size(), 1U);
  EXPECT_EQ(std::get<0>(found()[0]), "launch-bound");
}

TEST_F(TwoGpus, AFullQueueExplainsTheGapsOnEachGpuThatItsThreadFeeds) {
  starve_first_gpu();
  fill_queue(slow, 1);
  EXPECT_EQ(found(), (Found{{"queue-full", 1, slow}}));
}

TEST_F(TwoGpus, BlockingLaunchesExplainTheGapsOnEveryGpu) {
  starve_first_gpu();
  capture.header.flags |= flag_launch_blocking;
  capture.sites.calls.at(slow).total_ns = run_ns / 2;
  EXPECT_EQ(found(), (Found{{"launch-blocking", no_device, slow}}));
}

TEST_F(TwoGpus, ContentionIsJudgedByLaunchesOnTheSameGpu) {
  const auto launch_alone_and_beside = [&](Ref alone) {
    timeline.calls.clear();
    for (uint64_t at_ns = 0; at_ns < run_ns; at_ns += run_ns / 50) {
      add_call(launch, 1, alone, at_ns, 5 * us);
      add_call(allocate, 2, 0, at_ns + 10 * us, 5000 * us);
      add_call(launch, 1, slow, at_ns + 20 * us, 5000 * us);
    }
    return found();
  };
  EXPECT_EQ(launch_alone_and_beside(tiny), Found{});
  EXPECT_EQ(launch_alone_and_beside(slow), (Found{{"thread-contention", 1, 0}}));
}

TEST_F(TwoGpus, AnOpenFreeIsTakenToWaitForItsThreadsGpu) {
  constexpr CallId free = 3;
  capture.calls[free] = {"cudaFree", {}, Api::runtime, Category::free, {}};
  capture.state = ProcessState::running;
  capture.read_ns = run_ns;
  for (const Ref work : {tiny, slow}) {
    add_call(launch, work == tiny ? 1 : 2, work, work * us, us / 2);
    timeline.calls.back().subject = work;
  }
  capture.open_calls = {{2, free, 100 * us}};
  EXPECT_EQ(found(), (Found{{"hidden-wait", no_device, slow}}));
}

TEST_F(TwoGpus, LegacyStreamsHoldUpBothAtOnce) {
  for (uint64_t at_ns = 0; at_ns < run_ns; at_ns += 20 * ms) {
    for (const uint32_t stream : {0U, 1U, 2U, 3U}) {
      const auto device = static_cast<DeviceId>(stream % 2);
      const uint64_t start_ns = at_ns + (stream < 2 ? ms : 10 * ms);
      timeline.submitters.push_back(static_cast<uint32_t>(timeline.calls.size()));
      timeline.gpu.push_back({.device = device,
                              .stream_kind = stream < 2 ? StreamKind::legacy : StreamKind::blocking,
                              .start_ns = start_ns,
                              .end_ns = start_ns + 9 * ms,
                              .work = tiny + device,
                              .context = device,
                              .stream = stream});
      add_call(launch, 1, tiny + device, at_ns + stream * us, us);
      if (stream == 3) add_sync(at_ns + 4 * us, 19 * ms);
    }
  }
  EXPECT_EQ(found(), (Found{{"default-stream", 0, tiny}, {"default-stream", 1, slow}}));
}

TEST_F(TwoGpus, AReadbacksEventIsItsCopyThoughItsSyncHasTheTime) {
  constexpr CallId copy = 3, sync = 4;
  constexpr Ref copies = 20, syncs = 21;
  capture.calls[copy] = {"cudaMemcpyAsync", {}, Api::runtime, Category::copy, {}};
  capture.calls[sync] = {"cudaStreamSynchronize", {}, Api::runtime, Category::sync, {}};
  for (const auto& [ref, call] : {std::pair(copies, copy), std::pair(syncs, sync)}) {
    capture.calls[call].figures.count = 10;
    SiteBlock& site = capture.sites.calls[ref];
    site.call = call;
    site.cause = call == copy ? Cause::queued_readback : Cause::readback;
    site.device = 1;
    site.count = 10;
    site.total_ns = call == copy ? 10 * us : 300 * ms;
  }
  add_call(copy, 1, copies, ms, us);
  add_call(sync, 1, syncs, 2 * ms, 10 * ms);
  timeline.calls.back().scope = WaitScope::sync_stream;
  const Analysis analysis(capture, {}, {.timeline = &timeline});
  EXPECT_EQ(own_event(analysis, EventWaits(timeline), analysis.findings.at(0).evidence),
            OwnEvent(timeline.calls.data()));
}

TEST_F(TwoGpus, PagingHasARowForEachGpuUnlessThereIsOnlyOne) {
  std::get<std::vector<PagingBlock>>(capture.plain_blocks).resize(2);
  for (PagingBlock& block : std::get<std::vector<PagingBlock>>(capture.plain_blocks)) {
    block.device = &block == capture.rows<PagingBlock>().data() ? 0 : no_device;
    block.figures.cpu_faults = 1;
  }
  EXPECT_EQ(paging_rows(Facts(capture)).size(), 2U);
  capture.works.erase(slow);
  capture.sites.calls.erase(slow);
  const std::vector<PagingRow> rows = paging_rows(Facts(capture));
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(std::tuple(rows[0].device, rows[0].figures.cpu_faults), std::tuple(0, 2U));
}

TEST_F(TwoGpus, AFindingsWordsHaveItsFigures) {
  fill_queue(slow, 1);
  const Analysis analysis(capture, {});
  const Finding& finding = analysis.findings.at(0);
  ASSERT_EQ(finding.figures.size(), 1U);
  EXPECT_EQ(finding.figures[0].name, "calls");
  EXPECT_EQ(std::get<uint64_t>(finding.figures[0].value), 300U);
  EXPECT_EQ(finding.summary,
            "300 calls spent 500 ms waiting for room in the launch queue of GPU 1, which holds "
            "about 1,000.");
}

}  // namespace
}  // namespace cutrace
