// Finds the loop in a sequence of launch sites. Lengths here are in pieces of work, not in time, so
// that a pause changes nothing.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "budget/history.hpp"

namespace cutrace {

struct Cycle {
  uint64_t marker = 0;  // a site that comes once in each step
  uint64_t first = 0;   // the place in the sequence at which it first came
  double period = 0;
  std::unordered_set<uint64_t> markers;  // all that would do as well
  std::unordered_set<uint64_t> sites;    // all that come in each step
};

class Repetition {
 public:
  static constexpr uint64_t min_steps = 5;

  void add(const StartedWork& work);
  // Whether enough has been added since the last `look`.
  bool is_due() const { return place_ >= next_look_; }
  void look_no_sooner_than(uint64_t more) { next_look_ = std::max(next_look_, place_ + more); }

  // The step of the loop that is running now, if there is one.
  std::optional<Cycle> look();

  // As of the last look: the site comes regularly, but only as a part of something longer.
  bool is_inner(uint64_t site) const;
  // It has come about as often as it used to, until now.
  bool is_going(uint64_t site) const;

 private:
  struct Tally {
    uint64_t count = 0, last = 0;
    uint64_t regular = 0;  // the sum of the intervals that were like the one before
    uint64_t waits = 0;    // times that it followed one
  };

  // It is judged by its latest half at least, since it may have come at another pace in set-up.
  struct Site : Tally {
    uint64_t key = 0, first = 0;
    uint64_t interval = 0, longest = 0;
    uint64_t last_kernel = 0, kernels_between = 0;  // as `last` and `interval`, of kernels alone
    Tally forgotten, next_forgotten;
    bool is_inner = false, is_wait = false;

    double length() const { return static_cast<double>(last - forgotten.last); }
    double period() const { return length() / static_cast<double>(count - forgotten.count); }
    double wait_rate() const { return static_cast<double>(waits - forgotten.waits) / length(); }
    bool is_going(uint64_t place) const {
      return count > 1 && static_cast<double>(place - last) <= 2 * period();
    }
    bool is_regular() const {
      return count >= min_steps && 2 * static_cast<double>(regular - forgotten.regular) >= length();
    }
  };

  // Of the sites from one on, in the order of their periods.
  struct Outside {
    double rate = 0;
    double wait_rate = 0;  // the highest of any
    uint64_t waits = 0;    // of that one, if it comes regularly
    size_t of_work = 0;    // how many are no waits
  };

  bool is_step(const Site& site, size_t inside, double wait_rate) const;
  std::optional<Cycle> pattern_at(double period, size_t inside) const;

  std::unordered_map<uint64_t, Site> sites_;
  uint64_t place_ = 0, kernels_ = 0, last_new_ = 0, next_look_ = 0;
  std::vector<Site*> live_;
  std::vector<Outside> outside_;
};

}  // namespace cutrace
