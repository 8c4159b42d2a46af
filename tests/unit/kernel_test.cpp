#include <gtest/gtest.h>

#include <cmath>

#include "analysis/launches.hpp"
#include "tests/unit/recorder_fixture.hpp"
#include "verdict/bottleneck.hpp"
#include "verdict/remarks.hpp"

namespace cutrace {
namespace {

// Compute capability 8.9: 48 warps, 65,536 registers and 100 KiB on each SM.
constexpr DeviceBlock card{{}, 0, 0, 36, 1, 8, 9, {1536, 65536, 102400, 65536, 49152, 101376, 1024},
                           0};

LaunchShape shape(uint32_t blocks, uint32_t threads, uint32_t registers, uint32_t shared = 0) {
  return {{blocks, 1, 1}, {threads, 1, 1}, {}, registers, 0, 0, shared, 0};
}

TEST(Occupancy, NsightComputesPublishedFigures) {
  const Occupancy whole = occupancy_of(shape(65536, 256, 16), card, 36).value();
  EXPECT_EQ(whole.limit_by_warps, 6U);
  EXPECT_EQ(whole.limit_by_registers, 16U);
  EXPECT_EQ(whole.share, 1.0);
  EXPECT_EQ(whole.warps, 48U);
  EXPECT_EQ(whole.limited_by(), "warps");
  EXPECT_NEAR(whole.waves, 303.41, 0.005);
  EXPECT_EQ(occupancy_of(shape(192, 256, 16), card, 32).value().waves, 1.0);
}

TEST(Occupancy, EachLimitIsNamed) {
  EXPECT_EQ(occupancy_of(shape(1, 256, 128), card, 36).value().limited_by(), "registers");
  EXPECT_EQ(occupancy_of(shape(1, 32, 16), card, 36).value().limited_by(), "blocks");
  LaunchShape large = shape(1, 256, 16, 30 << 10);
  EXPECT_EQ(occupancy_of(large, card, 36).value().blocks, 3U);
  large.shared_carveout_bytes = 64 << 10;
  EXPECT_EQ(occupancy_of(large, card, 36).value().blocks, 2U);
  EXPECT_EQ(occupancy_of(large, card, 36).value().limited_by(), "shared memory");
}

TEST(Occupancy, WhatIsUnknownGivesNoFigure) {
  DeviceBlock future = card, old = card;
  future.compute_major = 90;
  old.limits = {};
  EXPECT_FALSE(occupancy_of(shape(1, 256, 16), future, 36));
  EXPECT_FALSE(occupancy_of(shape(1, 256, 16), old, 36));
  EXPECT_FALSE(occupancy_of(shape(1, 0, 16), card, 36));
}

TEST(Launches, AGreenContextsOwnSmsAreWhatCanBeFilled) {
  Capture capture;
  capture.devices.push_back({"card", card});
  capture.shapes[1] = shape(192, 256, 16);
  capture.green_contexts[7] = 32;
  capture.launches = {{{}, 0, 1, 0, 7, 1, 20}, {{}, 0, 1, 0, 1, 1, 10}};
  const std::vector<LaunchRow> rows = launch_rows(capture);
  EXPECT_EQ(rows.at(0).occupancy.value().waves, 1.0);
  const auto fill = [](const LaunchRow& row) {
    return describe_fill(row.shape.blocks(), row.shape.threads_per_block(), row.multiprocessors,
                         row.in_green_context);
  };
  EXPECT_EQ(fill(rows.at(0)), "192 blocks of 256 threads in a 32-SM green context");
  EXPECT_EQ(fill(rows.at(1)), "192 blocks of 256 threads on a 36-SM GPU");
}

TEST_F(RecorderTest, ManyShapesOfALongNamedKernelStayWithinWhatTheReaderTakes) {
  const Ref kernel = process.works.named(WorkKind::kernel, std::string(8000, 'k'));
  for (uint32_t blocks = 1; blocks <= 6000; ++blocks) {
    process.shapes.count(
        process.account,
        {.work = kernel, .detail = process.shapes.intern(process.account, shape(blocks, 1, 16))});
  }
  const Capture capture = read();
  EXPECT_TRUE(capture.problems.empty());
  EXPECT_GT(capture.launches.size(), 100U);
  EXPECT_EQ(capture.launches.size() + capture.header.losses.table_entries, 6000U);
}

// Compute, memory, DRAM, L2, L1.
TEST(Bottleneck, TheBusiestUnitOrElseLatency) {
  EXPECT_EQ(bottleneck_of({20, 90, 90, 93, 30}).id, "dram");
  EXPECT_EQ(bottleneck_of({20, 85, 1, 85, 40}).id, "l2");
  EXPECT_EQ(bottleneck_of({97, 97, 1, 2, 98}).id, "l1");
  EXPECT_EQ(bottleneck_of({95, 2, std::nan(""), 2, 3}).id, "compute");
  EXPECT_EQ(bottleneck_of({1, 1, 0, 0, 95}).id, "latency");
  EXPECT_EQ(bottleneck_of({40, 24, 0, 0, 98}, 32.0 / 132).id, "l1");
  EXPECT_EQ(bottleneck_of({std::nan(""), 1, 0, 0, 0}).id, "unknown");
}

}  // namespace
}  // namespace cutrace
