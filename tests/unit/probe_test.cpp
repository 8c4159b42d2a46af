// What the probe makes of a pair of events, and how often it records one.
#include <gtest/gtest.h>

#include "probe/event_clock.hpp"
#include "probe/pace.hpp"

namespace cutrace {
namespace {

constexpr uint64_t start = 5'000'000'000, ready = start + 3400, closed = ready + 300;
constexpr auto seeing = static_cast<uint64_t>(EventClock::seeing_ns);

// The host saw it pass within `width_ns` around that moment.
Sighting seen(uint64_t ns, uint64_t width_ns) {
  return {ns + seeing - width_ns / 2, ns + seeing + width_ns / 2};
}

// The GPU's clock is far from the host's, and runs 50 parts in a million slower.
Sighting stamped(uint64_t ns, uint64_t width_ns) {
  Sighting sighting = seen(ns, width_ns);
  sighting.stamp_ns = static_cast<double>(ns) * (1 - 50e-6) - 7e9;
  return sighting;
}

std::optional<ProbeEvent> placed(EventClock& clock, const PairTimes& pair) {
  ProbeEvent work;
  return clock.place(pair, work) ? std::optional(work) : std::nullopt;
}

std::optional<ProbeEvent> in_idle_stream(const Sighting& second, uint64_t closed_ns = closed) {
  EventClock clock;
  return placed(clock, {start, ready, closed_ns, stamped(ready - 500, 600), second});
}

TEST(EventClock, ShortWorkIsSeenExactlyByItsOwnThread) {
  const ProbeEvent work = in_idle_stream(seen(ready + 2000 + 5000, 600)).value_or(ProbeEvent{});
  EXPECT_NEAR(static_cast<double>(work.ran_ns), 5000, 20);
  EXPECT_EQ(work.queued_ns, 0U);
  EXPECT_LE(work.slack_ns(), 512U);
}

TEST(EventClock, ASlowFirstLookDoesNotShortenWorkInAnIdleStream) {
  EventClock clock;
  const PairTimes pair{start, ready, closed, {0, ready + 15'000, 0.0}, seen(ready + 42'000, 600)};
  EXPECT_NEAR(static_cast<double>(placed(clock, pair).value_or(ProbeEvent{}).ran_ns), 40'000, 20);
}

TEST(EventClock, LongWorkIsSeenToWithinAPause) {
  const ProbeEvent work = in_idle_stream(seen(ready + 1'002'000, 90'000)).value_or(ProbeEvent{});
  EXPECT_NEAR(static_cast<double>(work.ran_ns), 1'000'000, 2000);
  EXPECT_EQ(work.slack_ns(), 65'536U);
}

TEST(EventClock, AWatcherThatCameLateGivesNoTime) {
  EXPECT_FALSE(in_idle_stream({ready + 12'000, ready + 3'000'000}));
}

TEST(EventClock, WorkThatWasOverWhenASlowCallReturnedGivesNoTime) {
  EXPECT_FALSE(in_idle_stream({0, ready + 60'500}, ready + 60'000));
}

TEST(EventClock, ABusyStreamsStampsAreTimedFromAnIdleOnes) {
  constexpr uint64_t later = start + 50'000'000, reached = later + 9'000'000;
  EventClock clock;
  ASSERT_TRUE(placed(clock, {start, ready, closed, stamped(ready, 600), seen(ready + 9000, 600)}));
  const ProbeEvent busy =
      placed(clock, {later, later + 3400, later + 20'000, stamped(reached, 2'000'000),
                     stamped(reached + 102'200, 2'000'000)})
          .value_or(ProbeEvent{});
  EXPECT_NEAR(static_cast<double>(busy.ran_ns), 100'000, 50);
  EXPECT_NEAR(busy.queued_ns, 9'000'000 - EventClock::taking_up_ns, 15'000);
  EXPECT_LE(busy.slack_ns(), 2U);
}

TEST(EventClock, AStampThatWasRecordedLateDoesNotLengthenTheWork) {
  constexpr uint64_t followed = ready + 4'000'000;
  Sighting second = stamped(followed + 1000, 0);
  second.not_by_ns = ready + 15'000;
  EXPECT_FALSE(in_idle_stream(second, followed));
}

TEST(ProbePace, NoProgramHasMoreThanOneTimedInTwoMilliseconds) {
  ProbePace pace;
  uint64_t admitted = 0;
  for (uint64_t now = 1; now < 10'000'000'000; now += 5000) admitted += pace.admits(now) ? 1 : 0;
  EXPECT_NEAR(static_cast<double>(admitted), 5000 + 256, 2);
}

}  // namespace
}  // namespace cutrace
