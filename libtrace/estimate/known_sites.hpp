// What the estimate knows of each line that gives a GPU work: what that is, and how long it runs.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <unordered_map>

#include "model/timeline.hpp"
#include "support/flat_map.hpp"
#include "support/minus.hpp"

namespace cutrace {

// How to look things up, in the process or in a capture that has been read.
struct EstimateLookups {
  std::function<Category(CallId)> category{};
  std::function<const SiteBlock*(Ref)> site{};  // may give null
  std::function<WorkBlock(Ref)> work{};
  std::function<bool(StackRef)> has_python{};
  bool launches_block = false;
};

// In nanoseconds.
struct Expected {
  double mean = 0, spread = 0;
  bool is_guess = false;  // it could be anything
};

inline constexpr Expected never_timed{2000, 100'000, true};

// Of the latest few dozen.
class RunTimes {
 public:
  void add(uint64_t ran_ns, uint64_t slack_ns = 0);
  // About how many exact readings they are worth.
  double weight() const { return weight_; }
  // Even a vague reading shows that the work was no longer than this.
  double longest() const { return longest_; }
  Expected expected() const { return expected_; }

 private:
  double weight_ = 0, mean_ = 0, mean_square_ = 0, shortest_ = INFINITY, longest_ = 0;
  Expected expected_;
};

struct KnownSite {
  const SiteBlock* block = nullptr;
  WorkBlock work{};
  bool has_python = false;
  RunTimes own{};
  RunTimes* of_kind = nullptr;  // the same kernel anywhere, or the same copy of about that size

  int follows = 0;  // timed ones that waited for other streams, less those that did not

  uint64_t mean_bytes() const;
  Expected expected() const;
  void note_order(bool has_followed) {
    follows = std::clamp(follows + (has_followed ? 1 : -1), -1, 3);
  }
  bool follows_other_streams() const { return follows > 0; }
};

class KnownSites {
 public:
  explicit KnownSites(const EstimateLookups& lookups) : lookups_(lookups) {}

  // Null unless its calls give a GPU work. It lasts as long as this does.
  KnownSite* at(Ref site);
  void learn(const ProbeEvent& timed);

  // Under Python, most launches have only native frames. Such a launch gets the site of the latest
  // that had Python's: of the same kernel, and if there is one, after the same two kernels.
  Ref with_line(const TimedCall& launch);

 private:
  const EstimateLookups& lookups_;
  std::unordered_map<Ref, KnownSite> sites_;
  std::map<std::pair<Ref, uint64_t>, RunTimes> kinds_;
  FlatMap<Ref> lenders_;
  std::unordered_map<uint32_t, uint64_t> last_two_;  // kernels, by thread
};

}  // namespace cutrace
