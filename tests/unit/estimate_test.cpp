// The estimate, on real runs: each `full` capture is turned into a `light` one, and the two
// compared.
#include <gtest/gtest.h>

#include <filesystem>

#include "read/reader.hpp"
#include "read/timeline_reader.hpp"
#include "tests/unit/as_light.hpp"
#include "tools/common/capture_file.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {
namespace {

std::vector<std::filesystem::path> real_runs() {
  std::vector<std::filesystem::path> paths;
  for (const char* folder : {"/v2/cases", "/v2/budget"}) {
    for (const auto& file :
         std::filesystem::directory_iterator(CUTRACE_CAPTURES + std::string(folder))) {
      if (file.path().extension() == ".gz") paths.push_back(file.path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

double busy_share(const Budget& budget) {
  return static_cast<double>(budget.devices.at(0).busy_ns) /
         static_cast<double>(budget.steady_ns());
}

// "host-work at data.py:31", or "" if it has none.
std::string first_fault(const Analysis& analysis) {
  const auto first = std::ranges::find_if(analysis.findings, &Finding::is_fault);
  if (first == analysis.findings.end()) return {};
  return std::string(first->id) + " at " + analysis.locator.at(first->site.stack).text;
}

// Only CUPTI shows a stream's kind, how a kernel was built, and the nodes of a graph.
bool needs_records(const Analysis& full) {
  const auto first = std::ranges::find_if(full.findings, &Finding::is_fault);
  return first != full.findings.end() &&
         (first->id == "default-stream" || first->other_culprit == device_debug_setting ||
          std::ranges::any_of(full.budget->rows, [](auto& row) { return row.key.graph != 0; }));
}

class RealRun : public testing::TestWithParam<std::filesystem::path> {};

TEST_P(RealRun, HasTheBusyShareAndTheFirstFaultOfFull) {
  const auto source = open_capture(GetParam());
  const Capture recorded = read_capture(*source);
  const Timeline events = read_timeline(*source, recorded);
  const Analysis full(recorded, {}, {.timeline = &events});
  ASSERT_TRUE(full.budget);
  for (const uint32_t seed : {1U, 2U, 3U}) {
    Capture capture = read_capture(*source);
    Timeline timeline = events;
    turn_into_light(capture, timeline, seed);
    const Analysis light(capture, {}, {.timeline = &timeline});
    ASSERT_TRUE(light.budget);
    EXPECT_NEAR(busy_share(*light.budget), busy_share(*full.budget), 0.1);
    EXPECT_EQ(first_fault(light), needs_records(full) ? "" : first_fault(full));
    for (const Finding& finding : light.findings) {
      EXPECT_TRUE(!finding.is_fault() || full.has_finding(finding.id)) << finding.id;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Captures, RealRun, testing::ValuesIn(real_runs()),
                         [](const auto& run) { return run.param.stem().stem().string(); });

}  // namespace
}  // namespace cutrace
