// The budget in a few lines, from budgets that are written out here.
#include "summary/answer.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace cutrace {
namespace {

class Answer : public testing::Test {
 protected:
  static constexpr uint64_t milli = 1'000'000;

  static Capture empty_capture() {
    Capture capture;
    capture.strings = std::make_unique<std::map<Ref, std::string>>();
    return capture;
  }

  const Location* at(std::string text, std::string function = "", const Location* own = nullptr) {
    return &locations.emplace_back(Location{{std::move(function)}, std::move(text), {}, true, own});
  }

  BudgetLine& spend(Spent spent, uint64_t time_ns, const Location* site, DeviceId gpu = 0) {
    if (budget.devices.size() == gpu) budget.devices.push_back({gpu});
    DeviceBudget& device = budget.devices[gpu];
    device.time_ns[static_cast<size_t>(spent)] += time_ns;
    (spent == Spent::busy ? device.busy_ns : device.idle_ns) += time_ns;
    budget.span_ns = budget.warm_up_ns + device.busy_ns + device.idle_ns;
    BudgetLine line{{site, at("")}, spent};
    line.time_ns = time_ns;
    return (spent == Spent::busy ? device.busy : device.idle).emplace_back(line);
  }

  void run(const char* op, uint64_t time_ns, const Location* site, DeviceId gpu = 0) {
    spend(Spent::busy, time_ns, site, gpu).op.name = op;
  }

  std::string text(const AnswerShape& shape = {}) {
    facts.budget = budget;
    return '\n' + joined(answer_lines(facts, {}, shape));
  }

  std::deque<Location> locations;
  Capture capture = empty_capture();
  Facts facts{capture};
  Budget budget{.is_sampled = true};
};

TEST_F(Answer, IsNothingWithoutABudget) { EXPECT_TRUE(answer_lines(facts, {}).empty()); }

TEST_F(Answer, NamesTheStepsTheCausesAndTheSlowStep) {
  budget.warm_up_ns = 310 * milli;
  spend(Spent::host_work, 790 * milli, at("data.py:31", "tokenize"));
  spend(Spent::launching, 45 * milli, at("model.py:88", "forward"));
  spend(Spent::queued, 5 * milli, at("model.py:88", "forward"));
  run("aten::mm", 160 * milli, at("model.py:88", "forward"));
  budget.steps = {.count = 100, .total_ns = 1000 * milli, .p50_ns = 9 * milli};
  budget.steps->slowest = {
      {{at("train.py:12"), at("")}, 39, 0, 90 * milli, Spent::python_gc, 80 * milli}};
  EXPECT_EQ(text(), R"(
100 steps of 9.00 ms, after 310 ms of warm-up. The GPU is 84.0% idle.
  79.0%  idle: host work  tokenize at data.py:31
   4.5%  idle: launching  forward at model.py:88
  16.0%  GPU busy         aten::mm at model.py:88
Step 39 took 90.0 ms. Cause: garbage collection, 80.0 ms at train.py:12.
)");
  budget.steps->slowest[0].duration_ns = 12 * milli;
  EXPECT_EQ(text().find("Step 39"), std::string::npos);
}

TEST_F(Answer, GivesTheMeanStepWhereTheMedianWouldMislead) {
  spend(Spent::python_gc, 1000 * milli, at("train.py:12"));
  budget.steps = {.count = 100, .total_ns = 1000 * milli, .p50_ns = milli};
  EXPECT_TRUE(text().starts_with("\n100 steps of 1.00 ms (median; mean 10.0 ms). The")) << text();
}

TEST_F(Answer, SaysHowLittleOfTheRunFollowsALongWarmUp) {
  budget.warm_up_ns = 9000 * milli;
  run("aten::mm", 1000 * milli, at("model.py:88"));
  budget.steps = {.count = 100, .total_ns = 1000 * milli, .p50_ns = 10 * milli};
  EXPECT_NE(text().find("warm-up. In the other 10.0% of the run,"), std::string::npos) << text();
  EXPECT_TRUE(text().ends_with("cutrace report --from 0\n")) << text();
}

TEST_F(Answer, ALargeCauseComesBeforeALargerSecondLine) {
  spend(Spent::launching, 70 * milli, at("model.py:88"));
  run("aten::mm", 600 * milli, at("model.py:88"));
  run("aten::add", 330 * milli, at("model.py:89"));
  EXPECT_EQ(text({.rows = 2}), R"(
Over 1.00 s, the GPU is 7.0% idle.
  93.0%  GPU busy         aten::mm at model.py:88 (60.0%)
   7.0%  idle: launching  model.py:88
)");
}

TEST_F(Answer, HundredsOfSmallLinesAreOneCause) {
  const Location* own = at("run.py:12");
  spend(Spent::host_work, 100 * milli, at("run.py:14", "<module>"));
  for (int line = 0; line < 300; ++line) {
    const Location* site = at("lib/model.py:" + std::to_string(line), "forward", own);
    spend(Spent::launching, 2 * milli, site);
    run(line < 200 ? "aten::mm" : "aten::add", milli, site);
  }
  EXPECT_EQ(text(), R"(
Over 1.00 s, the GPU is 70.0% idle.
  60.0%  idle: launching  300 lines under run.py:12, none over 0.2%
  10.0%  idle: host work  run.py:14
  30.0%  GPU busy         300 lines under run.py:12, most in aten::mm (20.0%)
)");
}

TEST_F(Answer, ALargeSecondLineComesBeforeASmallCause) {
  spend(Spent::host_work, 500 * milli, at("data.py:31", "tokenize"));
  spend(Spent::host_work, 380 * milli, at("data.py:50", "collate"));
  spend(Spent::syncing, 20 * milli, at("train.py:9"));
  spend(Spent::busy, 100 * milli, at("model.py:88", "forward")).likely = true;
  budget.devices[0].busy[0].op.name = "aten::mm";
  EXPECT_EQ(text({.rows = 3}), R"(
Over 1.00 s, the GPU is 90.0% idle.
  88.0%  idle: host work  tokenize at data.py:31 (50.0%)
                          collate at data.py:50 (38.0%)
  10.0%  GPU busy         aten::mm at model.py:88 (likely)
)");
}

TEST_F(Answer, KeepsTheProgramsOwnLineHoweverLittleRoomThereIs) {
  spend(Spent::host_work, milli,
        at("transformers/generation/logits_process.py:3071", "__call__", at("generate.py:12")));
  EXPECT_EQ(text(), R"(
Over 1.00 ms, the GPU is 100% idle.
   100%  idle: host work  transformers/generation/logits_process.py:3071
                            called from generate.py:12
)");
  EXPECT_EQ(text({.lines = 2}), R"(
Over 1.00 ms, the GPU is 100% idle.
   100%  idle: host work  .../logits_process.py:3071, from generate.py:12
)");
}

TEST_F(Answer, SaysWhyTimeIsUnexplained) {
  spend(Spent::unexplained, milli, at("app.cu:14", "main")).after = at("app.cu:10");
  EXPECT_TRUE(text().ends_with("idle: unexplained  between app.cu:10 and app.cu:14\n")) << text();
  budget.is_sampled = false;
  EXPECT_NE(text().find("\nUnexplained: threads were not sampled"), std::string::npos);
  budget.is_from_events = true;
  EXPECT_NE(text().find("\nUnexplained: cutrace 0.1.0"), std::string::npos);
  budget.sampler_lacks = "no /proc";
  EXPECT_NE(text().find("\nUnexplained: no /proc"), std::string::npos);
}

TEST_F(Answer, BlamesUntimedKernelsOnlyForTheirOwnGaps) {
  budget.is_estimated = true;
  spend(Spent::unexplained, milli, at("app.cu:14", "main"));
  EXPECT_EQ(text().find("did not time"), std::string::npos);
  budget.devices[0].may_be_busy_ns = milli;
  EXPECT_NE(text().find("\nUnexplained: light did not time"), std::string::npos);
}

TEST_F(Answer, EachGpuHasItsOwnFigure) {
  for (const DeviceId gpu : {DeviceId{0}, DeviceId{1}}) {
    spend(Spent::host_blocked, (900 - 700U * gpu) * milli, at("data.py:31"), gpu);
    run("aten::mm", (100 + 700U * gpu) * milli, at("model.py:88"), gpu);
  }
  EXPECT_EQ(text({.gpus = 1}), R"(
Over 1.00 s, GPU 0 is 90.0% idle, GPU 1 is 20.0% idle.
GPU 1, the busiest:
  80.0%  GPU busy            aten::mm at model.py:88
  20.0%  idle: host blocked  data.py:31
)");
  EXPECT_NE(text().find("\nGPU 0:\n  90.0%  idle: host blocked"), std::string::npos);
}

TEST_F(Answer, FitsItsRoomAndDrivesNoTerminal) {
  const std::string name = "\x1b[2J" + std::string(300, 'x');
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    const std::string path = std::string(name).append("/").append(name);
    spend(static_cast<Spent>(kind), milli, at(path, name, at(name))).op.name = name;
  }
  for (size_t room = 0; room < 12; ++room) {
    facts.budget = budget;
    const Lines lines = answer_lines(facts, {}, {.lines = room});
    EXPECT_LE(lines.size(), room);
    for (const std::string& line : lines) {
      EXPECT_LE(line.size(), 80U);
      EXPECT_EQ(line.find('\x1b'), std::string::npos);
    }
  }
}

}  // namespace
}  // namespace cutrace
