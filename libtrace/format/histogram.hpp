#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "format/shared_field.hpp"

namespace cutrace {

// Numbers below 2^(bits+1) get a bucket each; above that, each doubling is cut into 2^bits buckets.
constexpr size_t log_linear_bucket(uint64_t value, unsigned bits) {
  const auto width = static_cast<unsigned>(std::bit_width(value));
  const unsigned shift = width > bits + 1 ? width - bits - 1 : 0;
  return (size_t{shift} << bits) + (value >> shift);
}

// The smallest value in a bucket.
constexpr uint64_t log_linear_floor(size_t bucket, unsigned bits) {
  const size_t shift = std::max<size_t>(bucket >> bits, 1) - 1;
  return uint64_t{bucket - (shift << bits)} << shift;
}

// Counts of nanosecond values in units of 2^UnitBits. It holds no pointer, so it can live in a
// mapped file. Values past the range fall in the last bucket.
template <unsigned Bits, unsigned UnitBits, size_t Buckets>
struct BasicHistogram {
  static constexpr size_t size = Buckets;

  uint64_t counts[Buckets];

  static constexpr size_t bucket_of(uint64_t value) {
    return std::min(log_linear_bucket(value >> UnitBits, Bits), Buckets - 1);
  }
  // A bucket holds the values from `from(bucket)` up to, but not including, `from(bucket + 1)`.
  static constexpr uint64_t from(size_t bucket) {
    return log_linear_floor(bucket, Bits) << UnitBits;
  }

  void record(uint64_t value) { add(counts[bucket_of(value)], 1); }

  void merge(const BasicHistogram& other) {
    for (size_t i = 0; i < Buckets; ++i) counts[i] += other.counts[i];
  }

  uint64_t total() const {
    uint64_t sum = 0;
    for (const uint64_t count : counts) sum += count;
    return sum;
  }

  // The middle of the bucket that holds the sample of rank ceil(fraction * total); 0 if empty.
  uint64_t quantile(double fraction) const {
    const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(total())));
    double seen = 0;
    for (size_t i = 0; i < Buckets; ++i) {
      seen += static_cast<double>(counts[i]);
      if (seen >= rank) return (from(i) + from(i + 1) - 1) / 2;
    }
    return 0;
  }

  // Interpolated within its bucket, so that it moves smoothly with the samples; 0 if empty.
  double median() const {
    double remaining = static_cast<double>(total()) / 2;
    for (size_t i = 0; i < Buckets; ++i) {
      const auto count = static_cast<double>(counts[i]);
      if (count > 0 && count >= remaining) {
        return static_cast<double>(from(i)) +
               static_cast<double>(from(i + 1) - from(i)) * remaining / count;
      }
      remaining -= count;
    }
    return 0;
  }
};

// Quantiles within 1.6%, from 1 ns to 39 hours.
using Histogram = BasicHistogram<5, 0, 1376>;

// For the many cells of the live-count table: buckets 6% wide, up to 4.3 s.
using CoarseHistogram = BasicHistogram<4, 4, 400>;

}  // namespace cutrace
