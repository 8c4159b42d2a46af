// `collective-hang`: some ranks wait in a collective that others have not joined.
#include "tools/common/ranks.hpp"
#include "tools/ranks/between_ranks.hpp"

namespace cutrace {
namespace {

using Members = std::vector<Seated>;

constexpr size_t most_groups = 3;

// For longer than twice any earlier pause, and never less than 2 s or more than 30 s.
bool is_stalled(const Seated& member) {
  constexpr uint64_t least_ns = 2'000'000'000, most_ns = 30'000'000'000;
  return member.seat->silent_ns >=
         2 * std::clamp(member.seat->longest_gap_ns, least_ns / 2, most_ns / 2);
}

bool is_running(const Seated& member) { return member.process->state == ProcessState::running; }

std::vector<uint32_t> ranks_of(const Members& members) {
  std::set<uint32_t> ranks;
  for (const Seated& member : members) ranks.insert(member.rank());
  return {ranks.begin(), ranks.end()};
}

const std::string& line_of(const Seated& member, uint32_t line) {
  return member.process->peer.lines[line];
}

std::string at_line(const std::string& line) {
  return line.empty() ? "" : " at " + cut_site(line, 60);
}

// "rank 1 X; ranks 2-7 Y", where `describe` gives each one's text, and whether it is about several.
template <typename Describe>
std::string in_groups(const Members& members, Describe describe) {
  std::map<std::string, Members> groups;
  for (const Seated& member : members) groups[describe(member, false)].push_back(member);
  std::vector<const Members*> ordered;
  ordered.reserve(groups.size());
  for (const auto& [text, group] : groups) ordered.push_back(&group);
  std::ranges::sort(ordered, {}, [](const Members* group) { return group->front().rank(); });
  std::string text;
  for (const Members* group : std::span(ordered).first(std::min(ordered.size(), most_groups))) {
    const std::vector<uint32_t> ranks = ranks_of(*group);
    text += (text.empty() ? "" : "; ") + ranks_text(ranks) + ' ' +
            describe(group->front(), ranks.size() > 1);
  }
  return text + (ordered.size() > most_groups ? "; and so on" : "");
}

std::string as_sentence(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text + '.';
}

struct Hang {
  uint64_t number = 0;
  Members waiting, missing;  // where they call different ones, the missing are the fewer
  bool differs = false;
};

// A hang, unless they all ended well. Calls in a group may come in any order.
std::optional<Hang> difference_in(const Members& members) {
  const auto ended_well = [](const Seated& member) {
    return member.process->state == ProcessState::exited && member.process->failure.empty();
  };
  if (std::ranges::all_of(members, ended_well)) return std::nullopt;
  uint64_t first = UINT64_MAX, last = 0;
  for (const Seated& member : members) {
    first = std::min(first, member.seat->called + 1 - member.seat->recent.size());
    last = std::max(last, member.seat->called);
  }
  first = std::max(first, minus(last, 8 * CommunicatorBlock::kept));
  for (uint64_t ahead = 0; first <= last && ahead <= last - first; ++ahead) {
    std::map<std::pair<Collective, uint64_t>, Members> by_call;
    for (const Seated& member : members) {
      if (const Seat::Call* call = member.seat->call(first + ahead))
        by_call[{call->kind, call->bytes}].push_back(member);
    }
    if (by_call.size() < 2) continue;
    const auto most = std::ranges::max_element(by_call, {}, [](const auto& entry) {
      return std::pair(entry.second.size(), ~entry.second.front().rank());
    });
    Hang hang{first + ahead, most->second, {}, true};
    by_call.erase(most);
    for (const auto& [call, some] : by_call)
      hang.missing.insert(hang.missing.end(), some.begin(), some.end());
    return hang;
  }
  return std::nullopt;
}

// Live captures are read one after another, so a running rank counts only if it has stalled too.
std::optional<Hang> hang_in(const Members& members) {
  if (std::ranges::none_of(members, is_stalled) ||
      std::ranges::any_of(members,
                          [](const Seated& one) { return is_running(one) && !is_stalled(one); })) {
    return std::nullopt;
  }
  if (std::optional<Hang> hang = difference_in(members)) return hang;
  const uint64_t joined =
      std::ranges::min(members, {}, [](auto& one) { return one.seat->called; }).seat->called;
  Hang hang{joined + 1, {}, {}};
  for (const Seated& member : members) {
    (member.seat->called > joined ? hang.waiting : hang.missing).push_back(member);
  }
  return std::ranges::any_of(hang.waiting, is_stalled) ? std::optional(hang) : std::nullopt;
}

// The line that it has called fewer times than one that waits, where the calls still to come do not
// account for that. That takes calls that look alike, or they would differ outright.
std::string skipped_sentence(const Hang& hang) {
  const Seated &ahead = hang.waiting.front(), &behind = hang.missing.front();
  std::map<std::pair<Collective, std::string_view>, int64_t> more;
  for (const auto& [key, count] : ahead.seat->by_line) {
    more[{key.first, line_of(ahead, key.second)}] += static_cast<int64_t>(count);
  }
  for (const auto& [key, count] : behind.seat->by_line) {
    const auto known = more.find({key.first, line_of(behind, key.second)});
    if (known == more.end()) return {};  // they run different code
    known->second -= static_cast<int64_t>(count);
  }
  const auto take_back = [&](const Seated& member, int64_t sign) {
    for (uint64_t back = 0; back + hang.number <= member.seat->called; ++back) {
      if (back >= member.seat->recent.size()) return false;
      const Seat::Call& call = member.seat->recent[back];
      more[{call.kind, line_of(member, call.line)}] -= sign;
    }
    return true;
  };
  if (!take_back(ahead, 1) || !take_back(behind, -1)) return {};
  const auto most =
      std::ranges::max_element(more, {}, [](const auto& entry) { return entry.second; });
  if (most == more.end() || most->second <= 0 || most->first.second.empty()) return {};
  return " Rank " + std::to_string(behind.rank()) + " skipped the " +
         std::string(name_of(most->first.first)) + at_line(std::string(most->first.second)) + '.';
}

std::string fate_of(const Seated& member, bool are_several) {
  const JobProcess& process = *member.process;
  if (process.exit_status || process.state == ProcessState::exited) {
    return process.failure.empty() ? "exited without calling it" : process.failure;
  }
  if (!is_running(member) && !is_stalled(member))
    return "crashed or " + std::string(are_several ? "were" : "was") + " killed";
  const std::string be = is_running(member) ? (are_several ? "are " : "is ")
                         : are_several      ? "were "
                                            : "was ";
  return be + (process.peer.whereabouts.empty() ? "elsewhere" : process.peer.whereabouts);
}

RanksFinding in_words(const Job& job, const Hang& hang, const Style& style) {
  const Seated &waiter = hang.waiting.front(), &missing = hang.missing.front();
  RanksFinding found{.id = collective_hang_id,
                     .process = static_cast<size_t>(missing.process - job.processes.data()),
                     .ranks = ranks_of(hang.missing)};
  for (const Seated& member : hang.waiting)
    found.time_ns = std::max(found.time_ns, member.seat->silent_ns);
  found.figures = {
      {"number", hang.number}, {"waiting", hang.waiting.size()}, {"missing", hang.missing.size()}};
  if (hang.differs) {
    Members all = hang.waiting;
    all.insert(all.end(), hang.missing.begin(), hang.missing.end());
    found.summary = "The ranks disagree on collective " + format_count(hang.number) + ". " +
                    as_sentence(in_groups(all, [&](const Seated& member, bool) {
                      const Seat::Call& call = *member.seat->call(hang.number);
                      return "called " + std::string(name_of(call.kind)) + " of " +
                             format_bytes(call.bytes) + at_line(line_of(member, call.line));
                    }));
    found.site = line_of(missing, missing.seat->call(hang.number)->line);
    found.advice =
        "Every rank must call the same collectives, with the same sizes, in the same order.";
    return found;
  }
  const Seat::Call* call = waiter.seat->call(hang.number);
  const std::vector<uint32_t> waiting = ranks_of(hang.waiting);
  const char* waits = !is_running(waiter)  ? " waited in "
                      : waiting.size() > 1 ? " wait in "
                                           : " waits in ";
  found.summary = as_sentence(
      ranks_text(waiting) + waits +
      std::string(name_of(call != nullptr ? call->kind : Collective::other)) + ' ' +
      format_count(hang.number) + (call != nullptr ? at_line(line_of(waiter, call->line)) : "") +
      ", for " + format_duration(found.time_ns, style) + "; " + in_groups(hang.missing, fate_of));
  const std::string skipped = skipped_sentence(hang);
  found.summary += skipped;
  const JobProcess& process = *missing.process;
  const bool is_stuck =
      process.state != ProcessState::exited && !process.exit_status && is_stalled(missing);
  if (is_stuck) found.site = process.peer.site;
  found.advice = !skipped.empty() || (!is_stuck && process.failure.empty())
                     ? "Every rank must call every collective. Look for a branch or a loop that "
                       "differs among them."
                 : is_stuck ? "Find out what holds that rank up."
                            : "Look at that rank's own report and output.";
  return found;
}

}  // namespace

// A rank that is missing from one communicator may be waiting in another, which is then the cause.
std::optional<RanksFinding> find_collective_hang(const Job& job, const Style& style) {
  std::vector<Hang> hangs;
  std::set<const JobProcess*> waiting;
  for (const Members& members : communicators_of(job)) {
    std::optional<Hang> hang = hang_in(members);
    if (!hang) continue;
    for (const Seated& member : hang->waiting) waiting.insert(member.process);
    hangs.push_back(std::move(*hang));
  }
  const auto first = std::ranges::max_element(hangs, {}, [&](const Hang& hang) {
    const auto is_free = [&](const Seated& member) { return !waiting.contains(member.process); };
    return std::tuple(hang.differs, std::ranges::any_of(hang.missing, is_free),
                      hang.waiting.size());
  });
  if (first == hangs.end()) return std::nullopt;
  RanksFinding found = in_words(job, *first, style);
  if (!first->differs && waiting.contains(first->missing.front().process)) {
    found.summary += " It waits in another communicator's collective.";
    found.advice = "All ranks must use their communicators in the same order.";
  }
  return found;
}

}  // namespace cutrace
