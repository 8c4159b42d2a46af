#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <unordered_map>

namespace cutrace {

// Chooses which submissions the probe times. Each kind of work is timed often while it is new, and
// then about as often as its share of the GPU's time deserves. The gaps are random, so that they
// keep step with no loop.
class ProbePace {
 public:
  // A kernel, a graph, or copies of about one size.
  using Kind = uint64_t;

  // Whether there is room for one more, which is then counted.
  bool admits(uint64_t now) {
    if (spent_until_ns_ > now + most_at_once * least_apart_ns) return false;
    spent_until_ns_ = std::max(spent_until_ns_, now) + least_apart_ns;
    return true;
  }

  // One of this kind is being timed. Returns which of those that follow is next, from 1.
  uint32_t next_of(Kind kind) {
    if (kinds_.size() >= most_kinds) kinds_.clear();
    Known& known = kinds_[kind];
    const double while_new = 1 + std::pow(known.timed, 3) / 4;
    ++known.timed;
    const double by_time = work_between_ns / std::max(std::sqrt(known.mean_square), 1.0);
    return around(static_cast<uint32_t>(std::clamp(std::min(while_new, by_time), 1.0, most_apart)));
  }

  // The same, after one that could not be timed.
  uint32_t next_try() { return around(4); }

  // Whether this kind's last reading was too quick for the watcher, or was missed, as such can be.
  bool seems_quick(Kind kind) { return kinds_[kind].seems_quick; }
  void miss(Kind kind) { kinds_[kind].seems_quick = true; }

  void learn(Kind kind, uint64_t ran_ns, bool was_too_quick) {
    Known& known = kinds_[kind];
    known.seems_quick = was_too_quick;
    known.read = std::min(known.read + 1, 16.0);
    known.mean_square +=
        (std::pow(static_cast<double>(ran_ns), 2) - known.mean_square) / known.read;
  }

 private:
  struct Known {
    double timed = 0, read = 0, mean_square = 0;
    bool seems_quick = false;
  };

  static constexpr uint64_t least_apart_ns = 2'000'000, most_at_once = 256;
  static constexpr double work_between_ns = 16e6, most_apart = 2048;
  static constexpr size_t most_kinds = 8192;

  uint32_t around(uint32_t mean) { return static_cast<uint32_t>(1 + random_() % (2 * mean - 1)); }

  std::unordered_map<Kind, Known> kinds_;
  uint64_t spent_until_ns_ = 0;
  std::minstd_rand random_;
};

}  // namespace cutrace
