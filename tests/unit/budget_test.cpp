// Whom each moment is blamed on.
#include "tests/unit/budget_fixture.hpp"

namespace cutrace {
namespace {

TEST_F(BudgetTest, HostWorkCostsOnlyWhatTheGpuWaitsForIt) {
  launch(1, 10 * msec);
  host(2, 8 * msec);
  sync();
  host(3, 20 * msec);
  launch(4, 10 * msec);
  host(5, 15 * msec);
  launch(6, msec);
  sync();
  finish();
  EXPECT_EQ(ms_of(Spent::host_work, 2), 0);
  EXPECT_EQ(ms_of(Spent::host_work, 3), 20);
  EXPECT_EQ(ms_of(Spent::host_work, 5), 5);
  EXPECT_EQ(ms_of(Spent::busy), 21);
  EXPECT_EQ(ms_of(Spent::unexplained), 0);
}

TEST_F(BudgetTest, QuickQueriesInARowAreKeptAsOneButHideNoPause) {
  ThreadHistory history;
  for (uint64_t at_ns = 0; at_ns < msec; at_ns += 500) history.add(HostCall{at_ns, at_ns + 200});
  EXPECT_EQ(history.size(), 50U);

  launch(1, us);
  for (int i = 0; i < 100; ++i) {
    call(Spent::other_call, 0, 200);
    host(2, 2 * us);
  }
  launch(1, us);
  finish();
  EXPECT_NEAR(ms_of(Spent::other_call), 0.02, 0.001);
}

TEST_F(BudgetTest, WorkThatOverlapsSharesTheMoment) {
  const uint32_t first = call(Spent::launching, 1, 0), second = call(Spent::launching, 2, 0);
  budgeter->add(DeviceWork{now + 4 * msec, now + 10 * msec + 1, second});
  budgeter->add(DeviceWork{now, now + 8 * msec + 1, first});
  finish();
  EXPECT_NEAR(ms_of(Spent::busy, 1), 6, 1e-5);
  EXPECT_NEAR(ms_of(Spent::busy, 2), 4, 1e-5);
}

TEST_F(BudgetTest, AGapIsSplitAmongCallsStallsAndTheQueue) {
  launch(1, 0);
  call(Spent::allocating, 2, 3 * msec);
  budgeter->add(correlation + 1, {now + msec, now + 5 * msec, Spent::loading});
  budgeter->add(correlation + 1, {now + 2 * msec, now + 3 * msec, Spent::tracer});
  const uint32_t id = call(Spent::launching, 3, 6 * msec);
  budgeter->add(DeviceWork{now + 7 * msec, now + 8 * msec, id});
  host(4, 8 * msec);
  finish();
  EXPECT_EQ(ms_of(Spent::allocating, 2), 3);
  EXPECT_EQ(ms_of(Spent::launching, 3), 2);
  EXPECT_EQ(ms_of(Spent::loading, 3), 3);
  EXPECT_EQ(ms_of(Spent::tracer, 3), 1);
  EXPECT_EQ(ms_of(Spent::queued, 3), 7);
}

TEST_F(BudgetTest, PausesThatAreShorterThanTheSamplersPeriodGetTheirOwnLines) {
  jitters = true;
  for (int i = 0; i < 2000; ++i) {
    host(1, 110 * us);
    host(2, 220 * us, Spent::host_blocked);
    launch(3, 50 * us);
    sync();
    host(4, 23 * us);
    launch(5, 10 * us);
    sync();
  }
  finish();
  EXPECT_NEAR(ms_of(Spent::host_work, 1), 220, 22);
  EXPECT_NEAR(ms_of(Spent::host_blocked, 2), 440, 44);
  EXPECT_NEAR(ms_of(Spent::host_work, 4), 46, 4);
}

TEST_F(BudgetTest, WhatNoSampleIsNearStaysUnexplained) {
  launch(1, 0);
  host(2, 10 * msec);
  now += 100 * msec;
  host(2, 10 * msec);
  launch(3, 0);
  finish();
  EXPECT_NEAR(ms_of(Spent::unexplained), 97, 1);
  for (const BudgetRow& row : totals.rows) EXPECT_FALSE(row.key.has(BudgetKey::may_be_busy));
}

TEST_F(BudgetTest, AParkedWorkerIsNotBlamedForTheThreadThatItWaitsFor) {
  launch(1, 0, worker);
  launch(2, 0);
  seen(worker, Spent::host_blocked, 9, now, now + 30 * msec, SampleEvent::parked);
  host(3, 20 * msec, Spent::host_work, SampleEvent::in_python);
  host(4, 10 * msec, Spent::host_blocked, SampleEvent::in_python | SampleEvent::parked);
  launch(5, 0, worker);
  finish();
  EXPECT_NEAR(ms_of(Spent::host_work, 3), 20, 0.5);
  EXPECT_NEAR(ms_of(Spent::host_blocked, 4), 10, 0.5);
  EXPECT_EQ(ms_of(Spent::host_blocked, 9), 0);
}

TEST_F(BudgetTest, AWorkerThatRunsWhileTheMainThreadIsInACompilerIsCompiling) {
  launch(1, 0, worker);
  seen(worker, Spent::host_work, 9, now, now + 30 * msec);
  host(2, 20 * msec, Spent::compiling, SampleEvent::in_python);
  host(3, 10 * msec, Spent::host_work, SampleEvent::in_python);
  launch(4, 0, worker);
  finish();
  EXPECT_NEAR(ms_of(Spent::compiling, 2), 20, 0.5);
  EXPECT_NEAR(ms_of(Spent::host_work, 9), 10, 0.5);
}

TEST_F(BudgetTest, ABusyThreadThatNoLongerFeedsTheGpuIsNotBlamed) {
  launch(1, 0, worker);
  launch(2, 0);
  seen(worker, Spent::host_work, 9, now, now + 30 * msec);
  host(3, 30 * msec, Spent::host_blocked, SampleEvent::parked);
  launch(4, 0);
  finish();
  EXPECT_EQ(ms_of(Spent::host_blocked, 3), 30);
}

TEST_F(BudgetTest, ASubmitterThatSleepsKeepsTheBlame) {
  launch(1, 0);
  launch(2, 0, worker);
  seen(worker, Spent::host_work, 9, now, now + 30 * msec);
  host(3, 30 * msec, Spent::host_blocked);
  launch(4, 0);
  finish();
  EXPECT_EQ(ms_of(Spent::host_blocked, 3), 30);
}

TEST_F(BudgetTest, ALongGapWaitsToSeeWhichThreadEndsIt) {
  launch(1, 0);
  launch(2, 0, worker);
  for (int tenth = 0; tenth < 20; ++tenth) {
    seen(worker, Spent::host_blocked, 9, now, now + 100 * msec);
    host(3, 100 * msec);
    budgeter->advance(now - budget_lag_ns);
  }
  launch(4, 0);
  finish();
  EXPECT_NEAR(ms_of(Spent::host_work, 3), 2000, 0.001);
}

TEST_F(BudgetTest, RecursionLeavesRowsForWhatComesLater) {
  BudgetOptions options;
  options.stacks = [](StackRef stack) { return Stack{{}, {{0, 0, stack < 100 ? stack : 100}}}; };
  restart(options);
  launch(1, 0);
  for (StackRef stack = 100; stack < 60'000; ++stack) host(stack, 2 * msec);
  host(2, 100 * msec);
  launch(3, 0);
  finish();
  EXPECT_NEAR(ms_of(Spent::host_work, 2), 100, 1);
}

TEST_F(BudgetTest, TheHostIsNotBlamedWhileWorkWithNoRecordMayBeRunning) {
  launch(1, 0);
  host(2, 10 * msec);
  call(Spent::launching, 3, launch_ns);
  host(4, 50 * msec);
  launch(5, 0);
  host(6, 5 * msec);
  finish();
  EXPECT_EQ(ms_of(Spent::host_work, 2), 10);
  EXPECT_EQ(ms_of(Spent::host_work, 4), 0);
  EXPECT_EQ(ms_of(Spent::host_work, 6), 5);
}

TEST_F(BudgetTest, ItBeginsAfterStartUpAndEndsWhenPythonShutsDown) {
  budgeter->add({.start_ns = now - 500 * msec, .end_ns = now, .starts_cuda = true}, main_thread);
  host(1, 10 * msec);
  launch(2, 0);
  host(3, 10 * msec);
  host(0, 400 * msec, Spent::host_work, SampleEvent::finalizing);
  finish();
  EXPECT_NEAR(static_cast<double>(totals.devices[0].until_ns - totals.devices[0].from_ns), 20e6,
              1e6);
}

TEST_F(BudgetTest, OnlyChosenSpansAndTheirWorkCount) {
  restart({.is_limited = is_limited = true, .follows_work = true});
  launch(1, 0);
  host(2, 30 * msec);
  budgeter->count_span({now, now + 11 * msec});
  host(3, 10 * msec);
  launch(4, 20 * msec);
  finish();
  EXPECT_EQ(ms_of(Spent::host_work), 10);
  EXPECT_EQ(ms_of(Spent::busy, 4), 20);
}

TEST_F(BudgetTest, RowsStayWithinTheirLimitAndLoseNoTime) {
  for (StackRef line = 1; line <= 60'000; ++line) launch(line, 2 * launch_ns);
  finish();
  EXPECT_LE(totals.rows.size(), BudgetRowsBlock::most * BudgetRowsBlock::size);
  EXPECT_EQ(ms_of(Spent::busy), 480);
}

}  // namespace
}  // namespace cutrace
