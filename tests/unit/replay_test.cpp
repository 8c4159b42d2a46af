// What a fix wins, on scripts that are written here.
#include "analysis/replay.hpp"

#include <gtest/gtest.h>

#include "analysis/replays.hpp"

namespace cutrace {
namespace {

// A hundred steps, in which the host and the GPU take turns.
class TakingTurns : public testing::Test {
 protected:
  static constexpr uint64_t millisecond = 1'000'000, steps = 100;
  enum Kind : uint32_t { host, launch, sync, kernel, tracer };

  void write(uint64_t host_ns, uint64_t kernel_ns, Spent between = Spent::host_work,
             uint64_t tracer_ns = 1) {
    script = {};
    for (const Spent spent :
         {between, Spent::launching, Spent::syncing, Spent::busy, Spent::tracer}) {
      script.kinds.push_back({{{.spent = spent}}});
    }
    for (uint64_t now = 0, step = 0; step < steps; ++step) {
      script.pieces.push_back({now += tracer_ns, tracer});
      script.pieces.push_back({now += host_ns, host});
      script.pieces.push_back({now += 10, launch});
      script.by_end.push_back(static_cast<uint32_t>(step));
      script.work.push_back({now, now + kernel_ns, now, now + kernel_ns, kernel,
                             static_cast<uint32_t>(script.pieces.size() - 1)});
      script.pieces.push_back({now += kernel_ns, sync, true});
    }
  }

  // In milliseconds.
  double step_with(std::map<Kind, double> removed, bool runs_ahead, const Fix& fix = {}) const {
    Changes changes{{}, {false, false, runs_ahead, false, false}, 0};
    for (const Kind kind : {host, launch, sync, kernel, tracer}) {
      changes.removed.push_back(removed[kind]);
    }
    return replay(script, fix, changes).all_ns / millisecond / steps;
  }

  Script script;
};

TEST_F(TakingTurns, WithNoFixItTakesAsLongAsItDid) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({}, false), 8, 0.001);
}

TEST_F(TakingTurns, TheTracersTimeIsInNoReplay) {
  write(3 * millisecond, 5 * millisecond, Spent::host_work, 2 * millisecond);
  EXPECT_NEAR(step_with({}, false), 8, 0.001);
}

TEST_F(TakingTurns, RemovedTimeIsWon) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({{host, 1}}, false), 5, 0.01);
  EXPECT_NEAR(step_with({{kernel, 0.8}}, false), 4, 0.01);
}

TEST_F(TakingTurns, WithoutTheSyncTheSlowerSideIsTheLimit) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({}, true), 5, 0.05);
  write(11 * millisecond, 3 * millisecond);
  EXPECT_NEAR(step_with({}, true), 11, 0.05);
}

TEST_F(TakingTurns, AFasterKernelWinsNothingOnceTheHostIsTheLimit) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({{kernel, 0.5}}, true), 3, 0.05);
  EXPECT_NEAR(step_with({{kernel, 0.9}}, true), 3, 0.05);
}

TEST_F(TakingTurns, NoWorkGetsShorterThanItsLeast) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({{kernel, 1}}, false, {.least_work_ns = 2 * millisecond}), 5, 0.01);
}

TEST_F(TakingTurns, TheHostGetsNoFurtherAheadThanItsReach) {
  write(3 * millisecond, 5 * millisecond);
  EXPECT_NEAR(step_with({}, true, {.reach_ns = millisecond}), 7, 0.05);
}

TEST_F(TakingTurns, AWaitForTheNextRequestIsNotHiddenBehindTheLast) {
  write(3 * millisecond, 5 * millisecond, Spent::host_blocked);
  EXPECT_NEAR(step_with({}, true), 8, 0.05);
}

TEST_F(TakingTurns, WarmUpIsToldApartAndLeftAsItWas) {
  write(3 * millisecond, 5 * millisecond);
  script.steady_from_ns = script.work[9].end_ns;
  const Played played =
      replay(script, {}, {{1, 0, 0, 0, 0}, std::vector<bool>(5), script.steady_from_ns});
  EXPECT_NEAR(played.warm_up_ns / millisecond, 80, 0.1);
  EXPECT_NEAR(played.all_ns / millisecond, 80 + 90 * 5, 0.5);
}

TEST_F(TakingTurns, SpansGiveEachKindItsShare) {
  write(3 * millisecond, 5 * millisecond);
  const TimeSpan spans[] = {{0, script.work[19].end_ns},
                            {script.work[49].end_ns, script.work[50].start_ns}};
  const Shares within = shares_within(script, spans);
  EXPECT_NEAR(within(script.kinds[kernel].moment), 0.2, 1e-6);
  EXPECT_NEAR(within(script.kinds[host].moment), 0.21, 1e-6);
  EXPECT_EQ(within({{.spent = Spent::python_gc}}), 0);
}

}  // namespace
}  // namespace cutrace
