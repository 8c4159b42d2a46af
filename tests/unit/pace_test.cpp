#include "findings/pace.hpp"

#include <gtest/gtest.h>

#include <random>

namespace cutrace {
namespace {

template <typename Distribution>
std::vector<double> drawn_from(Distribution distribution, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<double> waits(100);
  for (double& wait : waits) wait = distribution(generator);
  return waits;
}

TEST(Pace, RandomArrivalsAreUneven) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    EXPECT_TRUE(is_uneven(drawn_from(std::exponential_distribution(0.1), seed))) << seed;
    EXPECT_TRUE(is_uneven(drawn_from(std::uniform_real_distribution(1.0, 20.0), seed))) << seed;
  }
}

TEST(Pace, ALoopStaysEvenThroughAFewStalls) {
  std::vector<double> waits = drawn_from(std::normal_distribution(8.0, 0.5), 1);
  EXPECT_FALSE(is_uneven(waits));
  waits[20] = waits[70] = 150;
  EXPECT_FALSE(is_uneven(waits));
}

TEST(Pace, BurstsWithLongSilencesBetweenThemAreUneven) {
  std::vector<double> waits(100, 1);
  waits[20] = waits[70] = 150;
  EXPECT_TRUE(is_uneven(waits));
}

}  // namespace
}  // namespace cutrace
