// `cutrace diff --fail-over`. As in `check`, what cannot be judged does not pass.
#pragma once

#include "tools/common/json_values.hpp"
#include "tools/compare/side.hpp"

namespace cutrace {

class StepLimit {
 public:
  // `flaw` is why the captures cannot be trusted, or "".
  StepLimit(const Side& before, const Side& after, double percent, std::string flaw);

  bool passes() const { return doubt_.empty() && after_ns_ * 100 <= before_ns_ * (100 + percent_); }
  std::string line(const Style& style) const;
  Json json() const;

 private:
  double percent_;
  double before_ns_ = 0, after_ns_ = 0;  // the median step
  std::string doubt_;
};

}  // namespace cutrace
