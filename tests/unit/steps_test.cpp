// Which of a program's loops is its step.
#include "tests/unit/budget_fixture.hpp"

namespace cutrace {
namespace {

class StepsTest : public BudgetTest {
 protected:
  // Lines `first` and on.
  void launches(StackRef first, StackRef count, uint64_t ns_each = 20 * us) {
    for (StackRef line = first; line < first + count; ++line) launch(line, ns_each);
  }

  // A few lines before and after some layers, which all have the same lines.
  void model(StackRef first, int layers, bool layers_wait = false) {
    launches(first, 6);
    for (int layer = 0; layer < layers; ++layer) {
      launches(first + 10, 10);
      if (layers_wait) sync();
    }
    launches(first + 30, 6);
  }

  template <typename Body>
  static void repeat(int times, Body body) {
    for (int i = 0; i < times; ++i) body(i);
  }

  uint64_t steps_found() {
    finish();
    return step_count();
  }

  double warm_up_ms() const { return static_cast<double>(totals.devices[0].warm_up_ns) / msec; }
};

TEST_F(StepsTest, SetUpIsApartAndAPauseKeepsItsCause) {
  launches(100, 3);
  host(1, 2000 * msec);
  repeat(120, [&](int step) {
    if (step % 40 == 39) host(2, 50 * msec, Spent::python_gc);
    repeat(8, [&](int) { launch(3, msec); });
    launch(4, us);
    sync();
  });
  EXPECT_EQ(steps_found(), 120);
  EXPECT_NEAR(warm_up_ms(), 2000, 1);
  EXPECT_NEAR(totals.steps->histogram.median(), 8e6, 0.2e6);
  EXPECT_EQ(ms_of(Spent::host_work, 1), 0);
  const SlowStep& slowest = std::ranges::max(totals.steps->slowest, {}, &SlowStep::duration_ns);
  EXPECT_EQ(slowest.index % 40, 39);
  EXPECT_EQ(slowest.parts[static_cast<size_t>(Spent::python_gc)].stack, 2);
}

TEST_F(StepsTest, SlowFirstStepsAreWarmUp) {
  repeat(50, [&](int step) {
    launches(1, 3);
    if (step < 6) host(9, 100 * msec, Spent::compiling);
    launches(4, 3);
    sync();
  });
  EXPECT_EQ(steps_found(), 44);
  EXPECT_EQ(totals.steps->warm_up_steps, 6);
  EXPECT_EQ(ms_of(Spent::compiling), 0);
}

TEST_F(StepsTest, ALayerIsNoStepThoughNothingWaits) {
  repeat(30, [&](int) { model(1, 32); });
  EXPECT_EQ(steps_found(), 30);
}

TEST_F(StepsTest, ALayerIsNoStepThoughEachWaits) {
  repeat(40, [&](int) {
    model(1, 8, true);
    sync();
  });
  EXPECT_EQ(steps_found(), 40);
}

TEST_F(StepsTest, ATokenIsTheStepAndNotItsRequest) {
  repeat(6, [&](int) {
    model(100, 4);
    repeat(64, [&](int) {
      model(1, 4);
      sync();
    });
  });
  EXPECT_EQ(steps_found(), 6 * 64);
}

TEST_F(StepsTest, CopiesThatFallAnywhereAmongTheKernelsHideNoLoop) {
  std::minstd_rand random;
  repeat(400, [&](int) {
    launch(1, msec);
    repeat(static_cast<int>(random() % 7), [&](int) {
      const uint32_t id = call(Spent::copying, 2, launch_ns);
      budgeter->add(DeviceWork{busy_until, busy_until += us, id, 2, 0, false});
    });
  });
  EXPECT_NEAR(static_cast<double>(steps_found()), 400, 2);
}

// Where lines are not told apart, as in `light`, only its waits show that a search is no step.
TEST_F(StepsTest, ALoopThatWaitsEachTimeOutlastsASearchWithTheSameKernels) {
  repeat(4, [&](int) {
    sync();
    repeat(300, [&](int) { launch(3, 5 * us); });
    repeat(25, [&](int) {
      repeat(6, [&](int) { launches(1, 3, 100 * us); });
      launch(4, us);
      sync();
    });
  });
  EXPECT_NEAR(static_cast<double>(steps_found()), 100, 1);
}

TEST_F(StepsTest, AReadBackForTheLogIsNoStep) {
  repeat(200, [&](int step) {
    launches(1, 40);
    if (step % 10 != 9) return;
    launches(100, 2);
    sync();
  });
  EXPECT_EQ(steps_found(), 200);
}

TEST_F(StepsTest, ValidationBetweenEpochsIsPartOfAStep) {
  repeat(6, [&](int) {
    repeat(50, [&](int) {
      launches(1, 30);
      sync();
    });
    repeat(10, [&](int) {
      launches(100, 10);
      sync();
    });
  });
  EXPECT_EQ(steps_found(), 300);
}

TEST_F(StepsTest, WarmUpThatSharesTheBackwardPassIsApart) {
  const auto step = [&](StackRef from) {
    launches(from, 10);
    repeat(20, [&](int i) { launch(500 + static_cast<StackRef>(i), 20 * us, worker); });
    launches(from + 20, 3);
    sync();
  };
  repeat(10, [&](int) { step(1); });
  repeat(100, [&](int) { step(100); });
  EXPECT_EQ(steps_found(), 100);
}

TEST_F(StepsTest, AutotuningThatWentBeforeIsNoLoopAroundTheSteps) {
  repeat(5, [&](int) {
    repeat(60, [&](int candidate) {
      repeat(6, [&](int) { launches(100, 3, us); });
      launch(200 + static_cast<StackRef>(candidate), us);
    });
    launch(1, us);
  });
  repeat(100, [&](int) { launches(1, 3, msec); });
  EXPECT_EQ(steps_found(), 100);
}

TEST_F(StepsTest, ALoopGoesOnWhenALibraryChangesItsKernels) {
  repeat(300, [&](int step) {
    launches(100 + static_cast<StackRef>(step / 100), 1);
    launches(1, 20);
    sync();
  });
  EXPECT_NEAR(static_cast<double>(steps_found()), 300, 2);
}

TEST_F(StepsTest, StepsAreCountedBeyondTheHistory) {
  repeat(40'000, [&](int) {
    launches(1, 2);
    sync();
  });
  EXPECT_EQ(steps_found(), 40'000);
  uint64_t grouped_ns = 0;
  const StepsBlock& steps = *totals.steps;
  for (size_t i = 0; i * steps.group_size < steps.count; ++i)
    grouped_ns += steps.groups[i].total_ns;
  EXPECT_EQ(grouped_ns, steps.total_ns);
}

TEST_F(StepsTest, WhatDoesNotRepeatHasNoStepsAndNoWarmUp) {
  launches(1, 200);
  repeat(4, [&](int) { launch(300, msec); });
  EXPECT_EQ(steps_found(), 0);
  EXPECT_EQ(warm_up_ms(), 0);
}

TEST_F(StepsTest, TheLayersOfAModelThatRunsOnceInAWhileAreNoSteps) {
  model(1, 8);
  launches(100, 500);
  EXPECT_EQ(steps_found(), 0);
}

TEST_F(StepsTest, LaunchesThatFoundNoRoomForTheirStacksAreNoLoop) {
  launches(1, 2000);
  repeat(5000, [&](int) { launch(0, 20 * us); });
  EXPECT_EQ(steps_found(), 0);
}

TEST_F(StepsTest, AWaitSetsTheStepsOfOneSiteApart) {
  repeat(50, [&](int) {
    repeat(10, [&](int) { launch(1, 100 * us); });
    sync();
    host(2, 3 * msec);
  });
  EXPECT_EQ(steps_found(), 50);
}

TEST_F(StepsTest, AStepCanBeMadeOfInnerLoopsAlone) {
  sync();
  repeat(50, [&](int) {
    repeat(8, [&](int i) { launch(i < 4 ? 1 : 2, 100 * us); });
    sync();
  });
  EXPECT_EQ(steps_found(), 50);
}

TEST_F(StepsTest, ARareWaitIsNoStep) {
  repeat(1000, [&](int step) {
    launches(1, 3);
    if (step % 100 == 99) sync();
  });
  EXPECT_EQ(steps_found(), 1000);
}

TEST_F(StepsTest, RangesAroundNumberedLayersAreNoSteps) {
  repeat(50, [&](int) {
    launches(1, 1);
    repeat(12, [&](int layer) {
      in_range("layer " + std::to_string(layer), [&] {
        launches(10, 4, us);
        host(5, 400 * us);
      });
    });
    launches(20, 1);
    sync();
  });
  EXPECT_EQ(steps_found(), 50);
}

TEST_F(StepsTest, ALongSlowStretchAtTheFrontIsNoWarmUp) {
  repeat(200, [&](int step) {
    launches(1, 2, step < 90 ? 10 * msec : msec);
    sync();
  });
  EXPECT_EQ(steps_found(), 200);
}

TEST_F(StepsTest, ALongKernelOnAnotherGpuHidesNoCause) {
  budgeter->add(DeviceWork{now, now + 3000 * msec, 0, 0, 1});
  repeat(200, [&](int step) {
    host(1, (step == 117 ? 26 : 6) * msec);
    launches(2, 2, msec);
    sync();
  });
  finish();
  const SlowStep& slowest = std::ranges::max(totals.steps->slowest, {}, &SlowStep::duration_ns);
  EXPECT_EQ(slowest.index, 117);
  EXPECT_EQ(slowest.parts[static_cast<size_t>(Spent::host_work)].time_ns, 26 * msec);
}

TEST_F(StepsTest, AShortLoopAtTheEndMakesNoWarmUpOfTheRealWork) {
  launches(1, 3, 1000 * msec);
  repeat(20, [&](int) { launch(10, 10 * us); });
  EXPECT_EQ(steps_found(), 0);
}

TEST_F(StepsTest, OfNestedRangesTheStepIsChosen) {
  repeat(4, [&](int) {
    in_range("epoch", [&] {
      repeat(20, [&](int) {
        in_range("update", [&] {
          in_range("forward", [&] { launches(1, 5); });
          in_range("backward", [&] { launches(10, 10); });
          sync();
        });
      });
    });
  });
  EXPECT_EQ(steps_found(), 80);
  EXPECT_EQ(names[totals.steps->range], "update");
}

TEST_F(StepsTest, RangesThatAreNumberedAreOneKind) {
  repeat(300, [&](int step) {
    in_range("step " + std::to_string(step), [&] {
      launches(1, 1 + static_cast<StackRef>(step * step % 7), 200 * us);
      sync();
    });
  });
  EXPECT_EQ(steps_found(), 300);
  EXPECT_EQ(range_family(names[totals.steps->range]), "step #");
}

TEST_F(StepsTest, ARangeAroundAPartOfTheStepDoesNotMarkIt) {
  repeat(30, [&](int) {
    in_range("load", [&] { launches(1, 2); });
    launches(10, 10);
    sync();
  });
  EXPECT_EQ(steps_found(), 30);
  EXPECT_EQ(totals.steps->range, 0);
}

}  // namespace
}  // namespace cutrace
