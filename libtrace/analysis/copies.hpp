// The copies that the events hold, by the line that made them.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

struct CopyLine {
  const Location* location = nullptr;
  CopyDirection direction = CopyDirection::unknown;
  bool is_pageable = false;
  Ref work = 0;
  std::map<Ref, uint64_t> sites{};  // with their counts
  uint64_t count = 0, bytes = 0, time_ns = 0;
  uint64_t in_a_row = 0;  // those that came straight after another copy in their direction
  double best_rate = 0;   // the `link_rate` of their direction
};

// Read-backs of a few bytes are left out. `no_device` stands for all GPUs.
std::vector<CopyLine> copy_lines(const Facts& facts, DeviceId device);

// The sites of the calls that made any copy in that direction.
std::set<Ref> sites_copying(const Facts& facts, CopyDirection direction);

// What one large copy of pinned memory gets, in bytes a nanosecond, which are GB/s. It is the run's
// own rate, or if it made no such copy, the usual one for its card.
double link_rate(const Facts& facts, CopyDirection direction, DeviceId device);

}  // namespace cutrace
