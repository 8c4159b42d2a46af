// The histogram against sorted samples. The seed is fixed in meson.build, through RC_PARAMS.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <memory>

#include "model/capture.hpp"

namespace cutrace {
namespace {

// Spread evenly over the orders of magnitude, from 0 to 39 hours.
rc::Gen<uint64_t> latency() {
  return rc::gen::resize(rc::kNominalSize, rc::gen::mapcat(rc::gen::inRange(1, 48), [](int bits) {
                           return rc::gen::inRange<uint64_t>(0, uint64_t{1} << bits);
                         }));
}

std::vector<uint64_t> some_samples() {
  return *rc::gen::nonEmpty(
      rc::gen::scale(5, rc::gen::container<std::vector<uint64_t>>(latency())));
}

std::unique_ptr<CallFigures> figures_of(const std::vector<uint64_t>& samples) {
  auto figures = std::make_unique<CallFigures>();
  for (const uint64_t sample : samples) {
    figures->histogram.record(sample);
    figures->min_ns = std::min(figures->min_ns, sample);
    figures->max_ns = std::max(figures->max_ns, sample);
    ++figures->count;
  }
  return figures;
}

TEST(HistogramProperties, QuantilesAreWithinTwoPercentOfTheSortedSamples) {
  EXPECT_TRUE(rc::check([] {
    std::vector<uint64_t> samples = some_samples();
    const auto figures = figures_of(samples);
    std::sort(samples.begin(), samples.end());
    for (const double fraction : {0.0, 0.25, 0.5, 0.9, 0.99, 1.0}) {
      const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(samples.size())));
      const auto exact = static_cast<double>(samples[static_cast<size_t>(rank) - 1]);
      RC_ASSERT(std::abs(static_cast<double>(figures->quantile(fraction)) - exact) <= 0.02 * exact);
    }
  }));
}

TEST(HistogramProperties, EachBucketCountsTheSamplesWithinItsBounds) {
  EXPECT_TRUE(rc::check([] {
    std::vector<uint64_t> samples = some_samples();
    const auto figures = figures_of(samples);
    std::sort(samples.begin(), samples.end());
    for (size_t bucket = 0; bucket < Histogram::size; ++bucket) {
      const auto from = std::lower_bound(samples.begin(), samples.end(), Histogram::from(bucket));
      const auto to = std::lower_bound(from, samples.end(), Histogram::from(bucket + 1));
      RC_ASSERT(figures->histogram.counts[bucket] == static_cast<uint64_t>(to - from));
    }
  }));
}

TEST(HistogramProperties, MergingEqualsRecordingTogether) {
  EXPECT_TRUE(rc::check([] {
    std::vector<uint64_t> all = some_samples();
    const std::vector<uint64_t> more = some_samples();
    const auto merged = figures_of(all);
    merged->merge(*figures_of(more));
    all.insert(all.end(), more.begin(), more.end());
    const auto together = figures_of(all);
    RC_ASSERT(std::memcmp(&merged->histogram, &together->histogram, sizeof(Histogram)) == 0);
    RC_ASSERT(merged->quantile(0.9) == together->quantile(0.9));
  }));
}

TEST(HistogramProperties, TheCoarseMedianIsWithinOneBucket) {
  EXPECT_TRUE(rc::check([] {
    auto samples = *rc::gen::nonEmpty(rc::gen::container<std::vector<uint64_t>>(
        rc::gen::inRange<uint64_t>(1'000, 4'000'000'000)));
    CoarseHistogram histogram{};
    for (const uint64_t sample : samples) histogram.record(sample);
    std::sort(samples.begin(), samples.end());
    const auto exact = static_cast<double>(samples[(samples.size() - 1) / 2]);
    RC_ASSERT(std::abs(histogram.median() - exact) <= exact / 16);
  }));
}

}  // namespace
}  // namespace cutrace
