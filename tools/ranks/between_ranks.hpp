// The findings that no one process can show. Ranks are matched by the numbers of their collectives,
// since hosts' clocks differ. docs/reference/failures.md has the rules.
#pragma once

#include <span>

#include "findings/detection.hpp"
#include "tools/common/job.hpp"

namespace cutrace {

inline constexpr std::string_view collective_hang_id = "collective-hang",
                                  late_rank_id = "late-rank";

struct RanksFinding {
  std::string_view id;
  bool measured = true;
  size_t process = 0;             // the one to look at
  std::vector<uint32_t> ranks{};  // that are to blame
  std::string summary{}, advice{}, site{};
  uint64_t time_ns = 0;
  std::optional<uint64_t> gain_ns{};
  std::vector<NamedFigure> figures{};
};

// A seat, and whose it is.
struct Seated {
  const Seat* seat;
  const JobProcess* process;

  // As the launcher numbers it, or else the communicator.
  uint32_t rank() const { return process->rank.value_or(seat->rank); }
};

// Each communicator's, where two or more have a capture. They are in the order of their ranks.
std::vector<std::vector<Seated>> communicators_of(const Job& job);

// What each process waited in collectives, with nothing else to run, and for whom.
struct Lateness {
  struct OfProcess {
    double waited = 0;  // as a share of its time
    double caused = 0;  // the same, of the others on average
    uint64_t compared = 0, was_last = 0;
    uint64_t span_ns = 0;
  };

  explicit Lateness(const Job& job);

  std::vector<OfProcess> processes;
};

std::optional<RanksFinding> find_collective_hang(const Job& job, const Style& style);
std::optional<RanksFinding> find_late_rank(const Job& job, const Style& style);

// A hang comes first.
std::vector<RanksFinding> findings_between_ranks(const Job& job, const Style& style);

}  // namespace cutrace
