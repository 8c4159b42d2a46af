#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "model/capture.hpp"

namespace cutrace {

// Exact totals, and samples that may be of only a part of what was counted. Up to 4,096 different
// samples are kept as they are; past that, each stands for its histogram bucket, so is within 2%.
class Distribution {
 public:
  uint64_t count = 0, total = 0, min = UINT64_MAX, max = 0;

  void add_totals(uint64_t more, uint64_t sum, uint64_t least, uint64_t most) {
    count += more;
    total += sum;
    min = std::min(min, least);
    max = std::max(max, most);
  }

  void add_sample(uint64_t value) {
    const auto number = static_cast<long double>(value);
    sum_ += number;
    squares_ += number * number;
    keep(value, 1);
  }

  void add(uint64_t value) {
    add_totals(1, value, value, value);
    add_sample(value);
  }

  void add(const CallFigures& figures) {
    add_totals(figures.count, figures.total_ns, figures.min_ns, figures.max_ns);
    sum_ += static_cast<long double>(figures.total_ns);
    squares_ += figures.total_squares;
    for (size_t i = 0; i < Histogram::size; ++i) {
      if (const uint64_t times = figures.histogram.counts[i]) keep(middle(i), times);
    }
  }

  uint64_t samples() const { return samples_; }
  double mean() const { return count > 0 ? static_cast<double>(total) / as_double(count) : 0; }
  uint64_t quantile(double fraction) const { return of_rank(fraction * as_double(samples_)); }

  // Between the two middle samples, if there are two.
  double median() const {
    const double half = as_double(samples_ / 2);
    return (as_double(of_rank(half + as_double(samples_ % 2))) + as_double(of_rank(half + 1))) / 2;
  }

  double deviation() const {
    if (samples_ < 2) return 0;
    const auto n = static_cast<long double>(samples_);
    return static_cast<double>(std::sqrt(std::max(0.0L, squares_ - sum_ * sum_ / n) / (n - 1)));
  }

  // Where a quantile of more such samples would lie: three standard errors of its rank each way.
  std::pair<uint64_t, uint64_t> interval(double fraction) const {
    const double n = as_double(samples_);
    const double margin = 3 * std::sqrt(n * fraction * (1 - fraction));
    return {of_rank(n * fraction - margin), of_rank(n * fraction + margin)};
  }

 private:
  static constexpr size_t max_exact = 4096;

  static double as_double(uint64_t value) { return static_cast<double>(value); }
  static uint64_t middle(size_t bucket) {
    return (Histogram::from(bucket) + Histogram::from(bucket + 1) - 1) / 2;
  }

  void keep(uint64_t value, uint64_t times) {
    samples_ += times;
    values_[coarse_ ? middle(Histogram::bucket_of(value)) : value] += times;
    if (values_.size() <= max_exact) return;
    coarse_ = true;
    std::map<uint64_t, uint64_t> buckets;
    for (const auto& [exact, number] : values_)
      buckets[middle(Histogram::bucket_of(exact))] += number;
    values_.swap(buckets);
  }

  uint64_t of_rank(double rank) const {
    if (samples_ == count && rank > as_double(count) - 1) return max;
    double seen = 0;
    for (const auto& [value, times] : values_) {
      seen += as_double(times);
      if (seen >= std::min(rank, as_double(samples_))) return std::min(std::max(value, min), max);
    }
    return 0;
  }

  std::map<uint64_t, uint64_t> values_;
  uint64_t samples_ = 0;
  long double sum_ = 0, squares_ = 0;
  bool coarse_ = false;
};

}  // namespace cutrace
