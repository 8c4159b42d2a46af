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
  const KnownSite* kernel(std::initializer_list<uint64_t> times) {
    KnownSite& site = sites_.emplace_back();
    site.of_kind = &site.own;
    for (const uint64_t time : times) site.own.add(time * microsecond);
    return &site;
  }
  void launch(const KnownSite* site, uint64_t time) {
    queue.push({time * microsecond, time * microsecond, time * microsecond, site});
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
  const KnownSite* tiny = kernel({2, 2, 2, 2});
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
  sync(120, 2101);
  EXPECT_EQ(lengths(), (Lengths{1500, 500}));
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

TEST(ProbePace, NoProgramHasMoreThanOneTimedInTwoMilliseconds) {
  ProbePace pace;
  uint64_t admitted = 0;
  for (uint64_t now = 1; now < 10'000'000'000; now += 5000) admitted += pace.admits(now) ? 1 : 0;
  EXPECT_NEAR(static_cast<double>(admitted), 5000 + 256, 2);
}

}  // namespace
}  // namespace cutrace
