// The live tensors and handles, and the map that lists them.
#include <map>
#include <random>

#include "recorder_fixture.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

TEST(FlatMap, AgreesWithAnOrderedMapThroughInsertsAndTakes) {
  std::mt19937 random(1);
  for (const uint64_t keys : {7U, 16U, 300U}) {
    FlatMap<uint64_t> flat;
    std::map<uint64_t, uint64_t> plain;
    for (uint64_t value = 1; value < 20'000; ++value) {
      const uint64_t key = random() % keys * 512;
      if (random() % 3 == 0) {
        const auto taken = plain.extract(key);
        ASSERT_EQ(flat.take({key, 0}), taken.empty() ? 0 : taken.mapped());
      } else {
        flat.insert({key, 0}, plain[key] = value);
      }
      ASSERT_EQ(flat.size(), plain.size());
    }
    for (const auto& [key, value] : plain) EXPECT_EQ(flat.find({key, 0}), value);
  }
}

class HoldingsTest : public RecorderTest {
 protected:
  static constexpr uint64_t cache_bytes = 64 << 20;

  static Holdings::Item tensor(uint64_t address, uint64_t bytes) {
    return {Held::tensor, 0, address, bytes};
  }

  Holdings& holdings = process.holdings;
};

TEST_F(HoldingsTest, TensorsWithNoStackCountInTheTotalsAndThePeak) {
  holdings.add(tensor(1, 1000), {.time_ns = now_ns()}, cache_bytes);
  for (uint64_t i = 0; i < 100; ++i) holdings.add_passing_tensor(tensor(2 + i, 10), cache_bytes);
  for (uint64_t i = 0; i < 60; ++i) holdings.remove_tensor(tensor(2 + i, 10), cache_bytes);
  const Capture capture = read();
  const MemoryTotals totals = capture.rows<TensorCacheBlock>().front().totals;
  EXPECT_EQ(totals.allocations, 101U);
  EXPECT_EQ(totals.live, 41U);
  EXPECT_EQ(totals.live_bytes, 1400U);
  EXPECT_EQ(totals.peak_bytes, 2000U);
  EXPECT_EQ(capture.rows<HeldSiteBlock>().front().at_peak.bytes, 2000U);
}

TEST_F(HoldingsTest, APeakThatASmallTensorSetsHasItsOwnTime) {
  holdings.add_passing_tensor(tensor(1, 10), cache_bytes);
  const uint64_t before_ns = now_ns();
  holdings.add_passing_tensor(tensor(2, 10), cache_bytes);
  EXPECT_GE(read().rows<TensorCacheBlock>().front().peak_ns, before_ns);
}

TEST_F(HoldingsTest, AContextTakesOnlyItsOwnHandlesWithIt) {
  for (uint64_t i = 1; i <= 100; ++i) holdings.add({Held::event, 0, i, 0, 1 + i % 4}, {});
  holdings.drop_context(2);
  EXPECT_EQ(read().rows<HeldSiteBlock>().front().totals.live, 75U);
  for (uint64_t i = 1; i <= 100; ++i) holdings.remove_handle(Held::event, i);
  EXPECT_EQ(read().rows<HeldSiteBlock>().front().totals.live, 0U);
}

}  // namespace
}  // namespace cutrace
