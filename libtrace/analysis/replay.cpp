#include "analysis/replay.hpp"

#include <cmath>
#include <utility>

namespace cutrace {
namespace {

// What a GPU takes at the least, as an H100 shows it: from one piece of work to the next that is
// queued, and from a launch to the start of its work. And what a call takes that does not wait.
constexpr double queued_gap_ns = 1200, launch_latency_ns = 3000, quick_call_ns = 3000;

// CUPTI leaves no record of what it adds to a call that submits work, which is about half.
constexpr double cupti_share = 0.5, most_for_cupti_ns = 3500;

constexpr uint64_t clock_skew_ns = 20'000;

// A blocked thread that goes on so soon after the GPU's work has ended was waiting for it.
constexpr double waking_ns = 1e6;

// Times are from the script's start.
class Player {
 public:
  Player(const Script& script, const Fix& fix, const Changes& changes)
      : script_(script), fix_(fix), changes_(changes) {
    hosts_.reserve(script.pieces.size());
    ends_.reserve(script.work.size());
  }

  Played play() {
    double now = 0, warm_up = 0;
    for (size_t i = 0; i < script_.pieces.size(); ++i) {
      const Script::Piece& piece = script_.pieces[i];
      hosts_.push_back({now, kept_of(i)});
      start_work(piece.end_ns + clock_skew_ns);
      end_work(piece.end_ns + clock_skew_ns);
      const double began = std::exchange(now, end_of(i));
      if (const uint64_t left_ns = minus(script_.steady_from_ns, script_.start_of(i))) {
        warm_up = std::lerp(began, now, std::min(static_cast<double>(left_ns) / length_of(i), 1.0));
      }
    }
    start_work(UINT64_MAX);
    return {warm_up, std::max(now, busy_until_.played)};
  }

 private:
  struct Time {
    double real = 0, played = 0;
  };
  struct Host {
    double start, kept;
  };

  double real(uint64_t time_ns) const {
    return static_cast<double>(minus(time_ns, script_.from_ns));
  }
  double length_of(size_t piece) const {
    return static_cast<double>(script_.pieces[piece].end_ns - script_.start_of(piece));
  }
  Spent spent_in(size_t piece) const {
    return script_.kinds[script_.pieces[piece].kind].moment.spent;
  }
  double removed(uint32_t kind, uint64_t time_ns) const {
    return time_ns >= changes_.from_ns ? changes_.removed[kind] : 0;
  }
  bool is_unblocked(size_t piece) const {
    return script_.start_of(piece) >= changes_.from_ns &&
           changes_.unblocked[script_.pieces[piece].kind];
  }

  double kept_of(size_t piece) const {
    const Spent spent = spent_in(piece);
    if (spent == Spent::tracer) return 0;
    const double kept = 1 - removed(script_.pieces[piece].kind, script_.start_of(piece));
    if (!script_.had_cupti || (spent != Spent::launching && spent != Spent::copying)) return kept;
    return kept * (1 - std::min(cupti_share, most_for_cupti_ns / length_of(piece)));
  }

  // Work starts once the host has submitted it, and the work before it has made room.
  double start_of(const Script::Work& work, double kept) const {
    const Host& host = hosts_[work.piece];
    const double ready = real(work.ready_ns), start = real(work.start_ns);
    const double lead = start - std::max(ready, busy_until_.real);
    double latency = ready >= busy_until_.real ? lead : std::min(start - ready, launch_latency_ns);
    double gap =
        ready < busy_until_.real ? lead : std::min(start - busy_until_.real, queued_gap_ns);
    if (work.is_in_call && lead > 0) {
      latency = is_unblocked(work.piece) ? std::min(lead, launch_latency_ns) : lead * host.kept;
      gap = is_unblocked(work.piece) ? std::min(lead, queued_gap_ns) : std::min(gap, latency);
    }
    if (fix_.joins_work && gap > 0) gap *= kept;
    const double submitted = host.start + (ready - real(script_.start_of(work.piece))) * host.kept;
    return std::max({submitted + latency, busy_until_.played + gap, last_start_});
  }

  void start_work(uint64_t until_ns) {
    while (ends_.size() < script_.work.size()) {
      const Script::Work& work = script_.work[ends_.size()];
      if (work.start_ns > until_ns || work.piece >= hosts_.size()) return;
      const double kept = 1 - removed(work.kind, work.start_ns);
      const auto length = static_cast<double>(work.end_ns - work.start_ns);
      const double played =
          std::max(length * kept, std::min(length, static_cast<double>(fix_.least_work_ns)));
      last_start_ = start_of(work, kept);
      const auto awaited = static_cast<double>(work.awaited_ns - work.start_ns);
      ends_.push_back(last_start_ + played * awaited / std::max(length, 1.0));
      busy_until_ = {std::max(busy_until_.real, real(work.end_ns)),
                     std::max(busy_until_.played, last_start_ + played)};
    }
  }

  void end_work(uint64_t until_ns) {
    for (; ended_ < script_.by_end.size(); ++ended_) {
      const uint32_t place = script_.by_end[ended_];
      if (place >= ends_.size() || script_.work[place].awaited_ns > until_ns) return;
      done_ = {real(script_.work[place].awaited_ns), std::max(done_.played, ends_[place])};
    }
  }

  double end_of(size_t piece) const {
    const auto [start, kept] = hosts_[piece];
    const Spent spent = spent_in(piece);
    const double length = length_of(piece), end = real(script_.pieces[piece].end_ns);
    const double after_work = std::min(end - done_.real, length);  // negative, if the clocks differ
    const double own = std::max(after_work, 0.0) * kept;
    const double waited_until = done_.played + std::min(after_work, own);
    if (is_unblocked(piece)) {
      const double quick = spent == Spent::syncing      ? 0
                           : spent == Spent::allocating ? own
                                                        : std::min(length * kept, quick_call_ns);
      return std::max(start + quick, done_.played - static_cast<double>(fix_.reach_ns));
    }
    const bool is_blocked = spent == Spent::host_blocked && kept > 0;
    if (script_.pieces[piece].waits || (is_blocked && after_work < waking_ns)) {
      return std::max(start + own, waited_until);
    }
    // What a thread is blocked on may itself follow from the GPU's work, as the next request does.
    return std::max(start + length * kept, is_blocked ? waited_until : 0);
  }

  const Script& script_;
  const Fix& fix_;
  const Changes& changes_;
  std::vector<Host> hosts_;
  std::vector<double> ends_;  // of the work that has started, as far as it is awaited
  size_t ended_ = 0;
  Time busy_until_, done_;
  double last_start_ = 0;
};

}  // namespace

Played replay(const Script& script, const Fix& fix, const Changes& changes) {
  return Player(script, fix, changes).play();
}

}  // namespace cutrace
