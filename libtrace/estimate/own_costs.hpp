#pragma once

#include <algorithm>
#include <array>
#include <unordered_map>

#include "format/layout.hpp"

namespace cutrace {

// What each line's sync takes beyond its wait. That is a few microseconds, unless it sleeps or
// gives a pool's memory back. It shows whenever the last work before one was timed.
class OwnCosts {
 public:
  static constexpr uint64_t usual_ns = 4000;

  // It returned `after_work_ns` after its work's end, which may be off by `slack_ns`.
  void add(Ref site, uint64_t duration_ns, uint64_t after_work_ns, uint64_t slack_ns) {
    const bool may_be_usual =
        after_work_ns <= usual_ns + slack_ns && after_work_ns + slack_ns >= usual_ns;
    const uint64_t own_ns = std::min(duration_ns, may_be_usual ? usual_ns : after_work_ns);
    Latest& latest = latest_.try_emplace(site, Latest{own_ns, usual_ns, usual_ns}).first->second;
    latest = {own_ns, latest[0], latest[1]};
  }

  // The median of the last three.
  uint64_t at(Ref site) const {
    const auto found = latest_.find(site);
    if (found == latest_.end()) return usual_ns;
    const auto [a, b, c] = found->second;
    return std::clamp(a, std::min(b, c), std::max(b, c));
  }

 private:
  using Latest = std::array<uint64_t, 3>;

  std::unordered_map<Ref, Latest> latest_;
};

}  // namespace cutrace
