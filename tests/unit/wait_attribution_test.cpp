#include "waits/wait_attribution.hpp"

#include <gtest/gtest.h>

#include "read/block_walk.hpp"
#include "read/reader.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

constexpr uint32_t own_id = 100;

// The call runs from 100 ms to 200 ms. Its subject is context 1, or stream 1.
Wait wait_of(WaitScope scope, std::vector<FinishedWork> works, const DeviceLinks& links = {}) {
  const CallEvent call{.start_ns = 100 * ms,
                       .duration_ns = 100 * ms,
                       .correlation = own_id,
                       .subject = 1,
                       .device = 0,
                       .scope = scope};
  std::sort(works.begin(), works.end(), [](auto& a, auto& b) { return a.end_ns < b.end_ns; });
  return attribute_wait(call, works, links);
}

// Its WorkBlock is numbered as its correlation id is.
FinishedWork work(uint32_t id, double start_ms, double end_ms, uint32_t stream = 1,
                  uint32_t context = 1) {
  return {static_cast<uint64_t>(start_ms * ms),
          static_cast<uint64_t>(end_ms * ms),
          0,
          id,
          context,
          stream,
          id};
}

using Shares = std::vector<std::pair<Ref, uint64_t>>;

Shares shares(const Wait& wait) {
  Shares parts;
  for (const Blame& blame : wait.blame) parts.emplace_back(blame.work, blame.time_ns / ms);
  return parts;
}

TEST(WaitAttribution, ConcurrentKernelsShareTheWaitWithoutCountingTwice) {
  const Wait wait = wait_of(WaitScope::context, {work(1, 50, 190, 1), work(2, 180, 199, 2)});
  EXPECT_EQ(wait.wait_ns, 99 * ms);
  EXPECT_EQ(shares(wait), (Shares{{1, 80}, {2, 19}}));
}

TEST(WaitAttribution, IdleGapsAreWaitingButNobodysFault) {
  const Wait wait = wait_of(WaitScope::context, {work(1, 150, 199)});
  EXPECT_EQ(wait.wait_ns, 99 * ms);
  EXPECT_EQ(wait.gpu_ns(), 49 * ms);
}

TEST(WaitAttribution, WorkThatIsOverLaterOrElsewhereIsNotWaitedFor) {
  EXPECT_EQ(wait_of(WaitScope::context, {work(1, 50, 99)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::context, {work(own_id + 1, 110, 199)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::context, {work(1, 50, 180, 2, 2)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::sync_stream, {work(1, 50, 180, 2)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::never, {work(1, 50, 200)}).wait_ns, 0U);
}

TEST(WaitAttribution, ACallThatEarlierWorkOutlastsOnlyOverlappedIt) {
  EXPECT_EQ(wait_of(WaitScope::context, {work(1, 50, 199), work(2, 199, 250)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 200), work(2, 200, 250)}).wait_ns, 0U);
}

TEST(WaitAttribution, ALaunchThatTheCallHeldUpIsNotEarlierWork) {
  FinishedWork held_up = work(2, 200, 250, 2);
  held_up.submitted_ns = 200 * ms;
  EXPECT_EQ(wait_of(WaitScope::context, {work(1, 50, 199), held_up}).wait_ns, 99 * ms);
}

TEST(WaitAttribution, ALittleClockSkewIsAllowed) {
  EXPECT_EQ(wait_of(WaitScope::context, {work(1, 50, 200.009)}).wait_ns, 100 * ms);
}

TEST(WaitAttribution, ACallOfUnknownKindMustReturnJustAfterTheWork) {
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 199)}).wait_ns, 99 * ms);
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 190)}).wait_ns, 0U);
}

TEST(WaitAttribution, ACopysOwnTransferIsItsOwnCost) {
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(own_id, 101, 200)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 140), work(own_id, 140, 200)}).wait_ns, 40 * ms);
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 199, 2), work(own_id, 101, 200)}).wait_ns, 0U);
  EXPECT_EQ(wait_of(WaitScope::maybe, {work(1, 50, 199), work(own_id, 210, 220)}).wait_ns, 0U);
}

FinishedWork on_second_gpu(uint32_t id, double start_ms, double end_ms) {
  FinishedWork elsewhere = work(id, start_ms, end_ms, 9, 9);
  elsewhere.device = 1;
  return elsewhere;
}

TEST(WaitAttribution, AnotherDevicesWorkIsNotBlamedUnlessTheProgramJoinedThem) {
  DeviceLinks links;
  links.add(0, 1);
  for (const WaitScope scope :
       {WaitScope::context, WaitScope::sync_stream, WaitScope::sync_event}) {
    EXPECT_EQ(wait_of(scope, {on_second_gpu(1, 50, 200)}).wait_ns, 0U);
    EXPECT_EQ(shares(wait_of(scope, {on_second_gpu(1, 50, 200)}, links)), (Shares{{1, 100}}));
    const auto both = {work(1, 50, 199.98), on_second_gpu(2, 50, 200)};
    EXPECT_EQ(shares(wait_of(scope, both, links)), (Shares{{1, 99}}));
  }
}

TEST(WaitAttribution, AChainOfWorkCrossesDevicesOnlyByALink) {
  const auto chain = {on_second_gpu(1, 50, 150), work(2, 150, 200)};
  EXPECT_EQ(shares(wait_of(WaitScope::sync_stream, chain)), (Shares{{2, 50}}));
  DeviceLinks links;
  links.add(0, 2);
  links.add(2, 1);
  EXPECT_EQ(wait_of(WaitScope::sync_stream, chain, links).gpu_ns(), 100 * ms);
}

TEST(WaitAttribution, ABusySecondDeviceDoesNotHideWorkThatOutlastedTheCall) {
  std::vector works{work(1, 50, 199), work(2, 199, 250)};
  for (int i = 0; i < 1000; ++i)
    works.push_back(on_second_gpu(3, 201 + i * 0.01, 201.01 + i * 0.01));
  EXPECT_EQ(wait_of(WaitScope::context, works).wait_ns, 0U);
}

TEST(WaitAttribution, TheEventsOfRealCapturesGiveTheirRecordedWaits) {
  for (const char* name : {"slow_free", "slow_free_sync_first", "graph_wait"}) {
    FileSource source(std::string(CUTRACE_CAPTURES "/v1/") + name + ".cutrace");
    std::vector<CallEvent> calls;
    std::vector<FinishedWork> works;
    const Capture capture = read_capture(source);
    read_events(source, capture,
                Overloaded{[&](const CallEvent& call, uint32_t) { calls.push_back(call); },
                           [&](const GpuEvent& record, uint32_t) {
                             works.push_back(finished_work(record));
                           }});
    std::sort(works.begin(), works.end(), [](auto& a, auto& b) { return a.end_ns < b.end_ns; });
    std::map<CallId, uint64_t> waits;
    for (const CallEvent& call : calls) {
      waits[call.call] += attribute_wait(call, works, capture.links).wait_ns;
    }

    uint64_t total_ns = 0;
    for (const auto& [id, call] : capture.calls) {
      EXPECT_EQ(waits[id], call.figures.wait_ns) << name << ", call " << id;
      total_ns += waits[id];
    }
    EXPECT_GT(total_ns, 90 * ms) << name;
  }
}

}  // namespace
}  // namespace cutrace
