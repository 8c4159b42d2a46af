// `late-rank`: the others wait in collectives for one rank.
//
// All ranks leave a collective together, so the one whose kernel was shortest came last. The others
// waited for as long as theirs were longer.
#include <unordered_map>

#include "summary/budget_words.hpp"
#include "tools/ranks/between_ranks.hpp"

namespace cutrace {
namespace {

constexpr double least_cost = 0.05;  // of the others' time, beyond what it waits itself
constexpr uint64_t least_times_last = 3, least_wait_ns = 20'000;

struct Matched {
  uint64_t shortest_ns = UINT64_MAX;
  size_t last = 0, timed = 0;
  double waited_ns = 0;  // by all the others
};

void add_communicator(const Job& job, std::span<const Seated> members, Lateness& lateness) {
  const auto own = [&](const Seated& member) -> Lateness::OfProcess& {
    return lateness.processes[static_cast<size_t>(member.process - job.processes.data())];
  };
  std::unordered_map<uint64_t, Matched> by_number;
  for (size_t i = 0; i < members.size(); ++i) {
    for (const Seat::Timed& run : members[i].seat->timed) {
      Matched& matched = by_number[run.number];
      ++matched.timed;
      if (run.ran_ns < matched.shortest_ns) matched = {run.ran_ns, i, matched.timed};
    }
  }
  // With most ranks left out, the last of the rest need not be the last.
  std::erase_if(by_number,
                [&](const auto& entry) { return entry.second.timed <= members.size() / 2; });
  double launches_per_ns = 0;
  for (const Seated& member : members) {
    double waited_ns = 0;
    uint64_t compared = 0;
    for (const Seat::Timed& run : member.seat->timed) {
      const auto matched = by_number.find(run.number);
      if (matched == by_number.end()) continue;
      const auto wait_ns =
          static_cast<double>(std::min(run.ran_ns - matched->second.shortest_ns, run.exposed_ns));
      matched->second.waited_ns += wait_ns;
      waited_ns += wait_ns;
      ++compared;
    }
    if (compared == 0) continue;
    Lateness::OfProcess& process = own(member);
    process.waited += waited_ns / static_cast<double>(compared) * member.seat->launches_per_ns;
    process.compared += compared;
    process.span_ns = std::max(process.span_ns, member.seat->span_ns);
    // A host that runs ahead of its GPU seems to launch more often than it does.
    const double own_rate = member.seat->launches_per_ns;
    launches_per_ns = launches_per_ns == 0 ? own_rate : std::min(launches_per_ns, own_rate);
  }
  for (const auto& [number, matched] : by_number) {
    const double each_ns = matched.waited_ns / static_cast<double>(matched.timed - 1);
    Lateness::OfProcess& last = own(members[matched.last]);
    last.caused += each_ns / static_cast<double>(by_number.size()) * launches_per_ns;
    last.was_last += each_ns >= least_wait_ns ? 1 : 0;
  }
}

template <typename Get>
double usual_of_others(const Job& job, const JobProcess& late, Get get) {
  std::vector<double> values;
  for (const JobProcess& process : job.processes) {
    if (&process != &late && !process.peer.seats.empty()) values.push_back(get(process.peer));
  }
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The cause, and then the line, of which its own budget has most beyond the others'.
Spent add_reason(const Job& job, const JobProcess& late, double least_share, RanksFinding& found) {
  std::pair<double, Spent> cause{least_share, Spent::unexplained};
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    const double usual =
        usual_of_others(job, late, [&](const Peer& peer) { return peer.by_cause[kind]; });
    cause = std::max(cause, {late.peer.by_cause[kind] - usual, static_cast<Spent>(kind)});
  }
  const Spent spent = cause.second;
  if (spent == Spent::unexplained) {
    found.advice = "Its budget does not show why. Compare its report with another rank's.";
    return spent;
  }
  double most = cause.first / 3;
  for (const auto& entry : late.peer.by_line) {
    if (entry.first.first != spent) continue;
    const double excess = entry.second - usual_of_others(job, late, [&](const Peer& peer) {
                            const double* share = find_in(peer.by_line, entry.first);
                            return share != nullptr ? *share : 0;
                          });
    if (excess > most) std::tie(most, found.site) = std::tie(excess, entry.first.second);
  }
  const bool is_between = found.site.starts_with("between ") || found.site.starts_with("after ");
  found.summary +=
      " Cause: " + std::string(spent == Spent::busy ? "GPU work" : plain_name(spent)) +
      (found.site.empty() ? "" : (is_between ? " " : " at ") + cut_to(found.site, 80)) + ", for " +
      format_share(cause.first, 1.0) + " more of its time than of theirs.";
  found.advice = spent == Spent::busy
                     ? "Give each rank the same amount of work, or check that rank's GPU."
                     : "Mend that on this rank, or move it out of the step.";
  return spent;
}

bool shares_a_card(const Job& job, const JobProcess& process) {
  const std::vector<uint32_t>& cards = process.peer.cards;
  return std::ranges::any_of(job.processes, [&](const JobProcess& other) {
    return &other != &process && std::ranges::find_first_of(cards, other.peer.cards) != cards.end();
  });
}

bool is_on_host(Spent cause) {
  return cause != Spent::unexplained && cause != Spent::queued && cause != Spent::busy &&
         cause != Spent::syncing;
}

}  // namespace

Lateness::Lateness(const Job& job) : processes(job.processes.size()) {
  for (const std::vector<Seated>& members : communicators_of(job))
    add_communicator(job, members, *this);
}

// A rank that is late only because it has waited for another has no cost of its own.
std::optional<RanksFinding> find_late_rank(const Job& job, const Style& style) {
  const Lateness lateness(job);
  const auto late = std::ranges::max_element(lateness.processes, {}, [](const auto& process) {
    return process.was_last >= least_times_last ? process.caused - process.waited : 0;
  });
  if (late == lateness.processes.end() || late->was_last < least_times_last ||
      late->caused - late->waited < least_cost || late->caused < 3 * late->waited) {
    return std::nullopt;
  }
  const auto index = static_cast<size_t>(late - lateness.processes.begin());
  const JobProcess& process = job.processes[index];
  const double cost = std::min(late->caused, 1.0);
  const auto in_span = [&](double share) {
    return static_cast<uint64_t>(std::min(share, 1.0) * static_cast<double>(late->span_ns));
  };
  const uint32_t rank = process.rank.value_or(process.peer.seats.front().rank);
  RanksFinding found{.id = late_rank_id,
                     .measured = process.mode == Mode::full,
                     .process = index,
                     .ranks = {rank},
                     .time_ns = in_span(cost),
                     .gain_ns = in_span(late->caused - late->waited)};
  found.summary = "Rank " + std::to_string(rank) + " came last to " + format_count(late->was_last) +
                  " of " + counted(late->compared, "collective", "collectives") +
                  " that were compared. The others waited for it for " + format_share(cost, 1.0) +
                  " of their time, or " + format_duration(found.time_ns, style) + " of " +
                  format_duration(late->span_ns, style) + '.';
  found.figures = {{"compared", late->compared},
                   {"times_last", late->was_last},
                   {"span_ns", late->span_ns},
                   {"waiting_share", cost}};
  // Ranks on one card take turns, and the one whose turn is second always comes last.
  const bool takes_turns = shares_a_card(job, process);
  const double least_share = (late->caused - late->waited) / (takes_turns ? 2 : 3);
  const Spent cause = add_reason(job, process, least_share, found);
  return takes_turns && !is_on_host(cause) ? std::nullopt : std::optional(found);
}

}  // namespace cutrace
