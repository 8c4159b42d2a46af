#include "tools/live/served_processes.hpp"

#include <gtest/gtest.h>

namespace cutrace {
namespace {

constexpr uint64_t second = 1'000'000'000;

bool has(const std::string& text, const std::string& part) { return text.find(part) != text.npos; }
bool lacks(const std::string& text, const std::string& part) { return !has(text, part); }

struct Contained {
  int pid;  // outside its container, where each is pid 1
  uint64_t start_ns, busy_seconds;
};

class Served : public testing::Test {
 protected:
  std::string scrape(uint64_t now_ns, const std::vector<Contained>& processes) {
    std::map<int, Capture> running;
    for (const auto& [pid, start_ns, busy_seconds] : processes) {
      Capture& capture = running[pid];
      capture.strings = std::make_unique<std::map<Ref, std::string>>();
      capture.state = ProcessState::running;
      capture.program = "train";
      capture.host = "node";
      capture.header.pid = 1;
      capture.header.start_ns = start_ns;
      std::get<std::vector<GpuTimeBlock>>(capture.plain_blocks)
          .push_back({{}, 0, {busy_seconds * second}});
    }
    return served_.update(running, now_ns).text();
  }

  static std::string busy(const std::string& run, int seconds) {
    return R"(pid="1",)" + run + R"(device="0",cause="busy"} )" + std::to_string(seconds) + '\n';
  }

  const std::string first_, second_ = R"(run="2",)";

 private:
  ServedProcesses served_;
};

TEST_F(Served, AProcessKeepsItsSeriesWhenOneWithTheSameLabelsComesOrGoes) {
  scrape(0, {{70, 1, 500}});
  const std::string both = scrape(second, {{60, 2, 3}, {70, 1, 501}});
  EXPECT_PRED2(has, both, busy(first_, 501));
  EXPECT_PRED2(has, both, busy(second_, 3));
  scrape(2 * second, {{60, 2, 4}});
  const std::string later = scrape(1000 * second, {{60, 2, 900}});
  EXPECT_PRED2(has, later, busy(second_, 900));
  EXPECT_PRED2(lacks, later, R"(pid="1",device)");
}

TEST_F(Served, ARestartWithTheSamePidIsAnotherSeries) {
  scrape(0, {{70, 1, 5}});
  const std::string text = scrape(15 * second, {{70, 2, 9}});
  EXPECT_PRED2(has, text, busy(first_, 5));
  EXPECT_PRED2(has, text, busy(second_, 9));
}

TEST_F(Served, OnlyTheGpuTimeOutlastsAProcessAndOnlyForAWhile) {
  EXPECT_PRED2(has, scrape(0, {{70, 1, 5}}), "cutrace_live_bytes");
  scrape(second, {});
  const std::string last = scrape(second + ServedProcesses::kept_for_ns, {});
  EXPECT_PRED2(has, last, busy(first_, 5));
  EXPECT_PRED2(has, last, R"(cutrace_process_running{program="train",host="node",pid="1"} 0)");
  EXPECT_PRED2(lacks, last, "cutrace_live_bytes");
  EXPECT_EQ(scrape(2 * second + ServedProcesses::kept_for_ns, {}), "");
}

TEST_F(Served, AProcessThatWasOutOfReachCarriesOnInItsSeries) {
  scrape(0, {{70, 1, 5}});
  scrape(second, {});
  const std::string text = scrape(2 * second, {{70, 1, 7}});
  EXPECT_PRED2(has, text, busy(first_, 7));
  EXPECT_PRED2(lacks, text, second_);
  EXPECT_PRED2(lacks, text, busy(first_, 5));
}

}  // namespace
}  // namespace cutrace
