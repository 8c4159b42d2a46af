// How one stream's work is fitted to what is known of it. Times are in microseconds.
#include "estimate/stream_queue.hpp"

#include <gtest/gtest.h>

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
  void was_timed(uint64_t called, uint64_t from, uint64_t to, uint8_t slack_bits = 0) {
    queue.settle(ProbeEvent{.start_ns = called * microsecond,
                            .end_ns = to * microsecond,
                            .reached_ns = from * microsecond,
                            .ran_ns = (to - from) * microsecond,
                            .slack_bits = slack_bits,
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

TEST_F(Fitting, ItsWaitStillPlacesAKernelThatWasNeverTimed) {
  launch(kernel({}), 100);
  sync(110, 4100, true);
  EXPECT_EQ(lengths(), Lengths{4000});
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

TEST_F(Fitting, WorkThatWasTimedRoughlyEndsWithTheSyncThatWaitedForIt) {
  for (const uint64_t from : {0U, 20'000U}) {
    launch(kernel({50}), from + 100);
    was_timed(from + 100, from + 100, from + 10'100, 17);
    EXPECT_EQ(queue.slack_of_end(), 1U << 17);
    sync(from + 110, from + (from == 0 ? 10'000 : 10'200));
  }
  launch(kernel({50}), 40'000);
  was_timed(40'000, 40'000, 50'000, 17);
  queue.settle_old(UINT64_MAX);
  EXPECT_EQ(lengths(), (Lengths{9900, 10'100, 10'000}));
}

TEST(RunTimes, AVagueReadingGivesWayToAnExactOne) {
  RunTimes times;
  times.add(14'000, 256'000);
  EXPECT_GT(times.expected().spread, 100'000);
  times.add(125'000, 1000);
  EXPECT_NEAR(times.expected().mean, 125'000, 3000);
}

TEST(KnownSite, VagueReadingsOfItsOwnGiveWayToItsKernelsWhereTheyAllowThem) {
  RunTimes of_kind;
  for (int i = 0; i < 8; ++i) of_kind.add(90'000);
  KnownSite allowing{.of_kind = &of_kind}, shorter{.of_kind = &of_kind};
  for (int i = 0; i < 8; ++i) allowing.own.add(9000, 128'000);
  shorter.own.add(5000, 32'000);
  EXPECT_EQ(allowing.expected().mean, 90'000);
  EXPECT_EQ(shorter.expected().mean, 5000);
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

}  // namespace
}  // namespace cutrace
