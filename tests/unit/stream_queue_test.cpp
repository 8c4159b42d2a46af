// How one stream's work is fitted to what is known of it. Times are in microseconds.
#include "estimate/stream_queue.hpp"

#include <gtest/gtest.h>

#include "probe/event_clock.hpp"
#include "probe/pace.hpp"

namespace cutrace {
namespace {

constexpr uint64_t microsecond = 1000;

class Fitting : public testing::Test {
 protected:
  // A kernel that has been timed at each of these.
  KnownSite* kernel(std::initializer_list<uint64_t> times) {
    KnownSite& site = sites_.emplace_back();
    site.of_kind = &site.own;
    for (const uint64_t time : times) site.own.add(time * microsecond);
    return &site;
  }
  KnownSite* download(std::initializer_list<uint64_t> times) {
    KnownSite* site = kernel(times);
    site->work.direction = CopyDirection::device_to_host;
    return site;
  }
  void launch(KnownSite* site, uint64_t time, uint64_t others_end = 0) {
    const uint64_t ns = time * microsecond;
    queue.push({ns, ns, ns, site, 0, 0, 0, 0, others_end * microsecond});
  }
  void was_timed(uint64_t called, uint64_t from, uint64_t to) {
    queue.settle(ProbeEvent{.start_ns = called * microsecond,
                            .end_ns = to * microsecond,
                            .reached_ns = from * microsecond,
                            .ran_ns = (to - from) * microsecond,
                            .queued_ns = static_cast<uint32_t>((from - called) * microsecond)});
  }
  void sync(uint64_t from, uint64_t to, bool may_be_late = false) {
    queue.settle(from * microsecond, {to * microsecond, (to - from) * microsecond, may_be_late});
  }
  std::vector<uint64_t> lengths() const {
    std::vector<uint64_t> all;
    all.reserve(runs.size());
    for (const GpuEvent& run : runs) all.push_back((run.end_ns - run.start_ns + 500) / microsecond);
    return all;
  }

  std::vector<GpuEvent> runs;
  StreamQueue queue{0, 0, runs};

 private:
  std::deque<KnownSite> sites_;
};

using Lengths = std::vector<uint64_t>;

TEST_F(Fitting, TimeThatASyncWaitedGoesToTheKernelThatWasNeverTimed) {
  launch(kernel({}), 100);
  launch(kernel({1000, 1000}), 110);
  sync(120, 50'101);
  EXPECT_NEAR(static_cast<double>(lengths().at(0)), 49'000, 1);
  EXPECT_EQ(lengths().at(1), 1000U);
}

TEST_F(Fitting, AShortSyncDoesNotStretchAKernelOverALongPause) {
  launch(kernel({50, 50}), 100);
  sync(40'000, 40'020);
  EXPECT_EQ(lengths(), Lengths{50});
}

TEST_F(Fitting, ALateSyncDoesNotFillTheGapsBetweenTinyKernels) {
  KnownSite* tiny = kernel({2, 2, 2, 2});
  for (uint64_t i = 1; i <= 1000; ++i) launch(tiny, 10 * i);
  sync(10'000, 10'030);
  const Lengths all = lengths();
  EXPECT_EQ(std::count(all.begin(), all.end() - 10, 2), 990);
  EXPECT_NEAR(static_cast<double>(runs.back().end_ns), 10'030'000, 2);
}

TEST_F(Fitting, AThreadThatLosesItsCoreProvesNoLongKernel) {
  launch(kernel({100, 100, 100}), 100);
  sync(110, 4000, true);
  EXPECT_EQ(lengths(), Lengths{100});
}

TEST_F(Fitting, WorkThatEndedSoonerShrinksAlike) {
  launch(kernel({3000}), 100);
  launch(kernel({1000}), 110);
  sync(120, 2100);
  EXPECT_EQ(lengths(), (Lengths{1500, 500}));
}

TEST_F(Fitting, AKernelOfKnownLengthKeepsItBeforeCopiesThatCameFasterThanExpected) {
  launch(kernel({1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000}), 100);
  KnownSite* small = download({1, 1, 1, 1});
  for (uint64_t i = 1; i <= 1000; ++i) launch(small, 100 + i);
  sync(1101, 2900);
  EXPECT_NEAR(static_cast<double>(lengths().at(0)), 1000, 20);
  EXPECT_NEAR(static_cast<double>(runs.at(500).end_ns - runs.at(500).start_ns), 900, 100);
}

class BesideOtherStreams : public Fitting {
 protected:
  // Twice, a kernel of 500 µs is launched while other streams have 2 ms to go. The first is timed.
  uint64_t second_end_ns(uint64_t first_began) {
    KnownSite* site = kernel({500, 500});
    launch(site, 100, 2100);
    was_timed(100, first_began, first_began + 500);
    launch(site, 3000, 5000);
    return queue.end_ns();
  }
};

TEST_F(BesideOtherStreams, WorkThatWaitedForThemWaitsAgain) {
  EXPECT_EQ(second_end_ns(2110), 5500 * microsecond);
}

TEST_F(BesideOtherStreams, WorkThatBeganAtOnceDoesSoAgain) {
  EXPECT_EQ(second_end_ns(100), 3500 * microsecond);
}

TEST_F(Fitting, AKernelThatMayHaveTakenAnyTimeIsLeftOut) {
  launch(kernel({}), 100);
  queue.settle(9000 * microsecond, {9000 * microsecond});
  EXPECT_EQ(lengths(), Lengths{});
}

// The GPU's clock is far from the host's, and runs 50 parts in a million slower.
TEST(EventClock, ABusyStreamsEventsAreTimedFromAnIdleOnes) {
  constexpr uint64_t start = 5'000'000'000, later = start + 50'000'000;
  const auto on_gpu = [](uint64_t ns) { return static_cast<double>(ns) * (1 - 50e-6) - 7e9; };
  EventClock clock;
  ProbeEvent idle, busy, held_up;
  ASSERT_TRUE(clock.place(on_gpu(start), on_gpu(start + 105'400),
                          {start, start + 3400, start + 5000}, later, idle));
  ASSERT_TRUE(clock.place(on_gpu(later + 9'000'000), on_gpu(later + 9'103'800),
                          {later, later + 3400, later + 5000}, 2 * later, busy));
  EXPECT_NEAR(static_cast<double>(idle.ran_ns), 100'000, 50);
  EXPECT_NEAR(static_cast<double>(busy.ran_ns), 100'000, 50);
  EXPECT_EQ(idle.queued_ns, 0U);
  EXPECT_NEAR(busy.queued_ns, 9'000'000, 15'000);
  const uint64_t last = 2 * later, closed = last + 4'000'000;
  EXPECT_FALSE(
      clock.place(on_gpu(last), on_gpu(closed), {last, last + 3400, closed}, 2 * last, held_up));
}

TEST(EventClock, ASlowHostDoesNotLengthenATinyKernel) {
  constexpr uint64_t start = 1'000'000, ready = start + 6000, closed = ready + 7000;
  ProbeEvent tiny, longer;
  ASSERT_TRUE(EventClock().place(start, closed, {start, ready, closed}, 2 * start, tiny));
  ASSERT_TRUE(EventClock().place(start, closed + 3000, {start, ready, closed}, 2 * start, longer));
  EXPECT_EQ(tiny.ran_ns, 2000U);
  EXPECT_EQ(longer.ran_ns, 8000U);
}

TEST(ProbePace, NoProgramHasMoreThanOneTimedInTwoMilliseconds) {
  ProbePace pace;
  uint64_t admitted = 0;
  for (uint64_t now = 1; now < 10'000'000'000; now += 5000) admitted += pace.admits(now) ? 1 : 0;
  EXPECT_NEAR(static_cast<double>(admitted), 5000 + 256, 2);
}

TEST(ProbePace, WorkSeemsLongUntilItComesTooFastForThat) {
  const auto long_ones = [](uint64_t ran_ms, uint64_t apart_ms) {
    ProbePace pace;
    pace.learn(1, ran_ms * 1'000'000);
    EXPECT_FALSE(pace.seems_long(2, 0));
    uint64_t count = 0;
    while (count < 100 && pace.seems_long(1, count * apart_ms * 1'000'000)) ++count;
    return count;
  };
  EXPECT_EQ(long_ones(90, 200), 0U);
  EXPECT_EQ(long_ones(200, 200), 100U);
  EXPECT_EQ(long_ones(2000, 200), 15U);
}

}  // namespace
}  // namespace cutrace
