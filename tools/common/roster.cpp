#include "tools/common/roster.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "settings/launcher_names.hpp"

namespace cutrace {
namespace {

bool overlap(const Member& a, const Member& b) {
  return a.from_ns <= b.to_ns && b.from_ns <= a.to_ns;
}

bool was_alive_during(const Member& member, const Member& other) {
  return member.from_ns <= other.to_ns && (!member.has_exited || other.from_ns <= member.to_ns);
}

bool are_siblings(const Member& a, const Member& b) {
  return a.parent_pid == b.parent_pid && a.host == b.host;
}

// The ranks of one run of a launcher, as far as they have been found.
struct Run {
  std::map<uint32_t, Member*> by_rank;
  Member* first;
  std::string id;
  uint64_t to_ns;

  bool is_whole() const { return by_rank.size() >= first->ranks; }
  bool overlaps(const Run& later) const { return later.first->from_ns <= to_ns; }

  // A host that was reached by ssh does not get the scheduler's id.
  bool has_room_for(const Run& later) const {
    return first->ranks == later.first->ranks &&
           (id == later.id || ((id.empty() || later.id.empty()) && overlaps(later))) &&
           std::none_of(later.by_rank.begin(), later.by_rank.end(),
                        [&](const auto& held) { return by_rank.contains(held.first); });
  }
};

class Sorter {
 public:
  explicit Sorter(std::vector<Member>& members) {
    for (Member& member : members) by_start_.push_back(&member);
    std::stable_sort(by_start_.begin(), by_start_.end(),
                     [](auto* a, auto* b) { return a->from_ns < b->from_ns; });
    find_parents();
    unrank_launchers();
    unrank_heirs();
    gather_runs();
    unrank_strays();
    place_the_unranked();
  }

  // Each member's job, as the one of its members that has its id.
  std::map<const Member*, Member*> leaders;

 private:
  void relate(Member* a, Member* b) {
    kin_.emplace(a, b);
    kin_.emplace(b, a);
  }

  void find_parents() {
    std::map<std::pair<std::string_view, uint32_t>, std::vector<Member*>> by_pid;
    for (Member* member : by_start_) by_pid[{member->host, member->pid}].push_back(member);
    for (Member* child : by_start_) {
      // Pids are reused, so the latest that fits.
      for (Member* parent : by_pid[{child->host, child->parent_pid}]) {
        if (parent != child && was_alive_during(*parent, *child)) parents_[child] = parent;
      }
      if (parents_.contains(child)) relate(child, parents_[child]);
    }
  }

  // Known by its name, or by children whose ranks are those of another launch than its own.
  void unrank_launchers() {
    std::set<Member*> launchers;
    for (Member* member : by_start_) {
      const auto parent = parents_.find(member);
      const bool is_fork = parent != parents_.end() && parent->second->command == member->command;
      if (is_launcher(member->command) && !is_fork) launchers.insert(member);
    }
    for (const auto& [child, parent] : parents_) {
      if (child->rank && (child->ranks != parent->ranks || child->job != parent->job) &&
          (!parent->has_work || parent->activity <= child->activity)) {
        launchers.insert(parent);
      }
    }
    for (Member* launcher : launchers) launcher->rank.reset();
  }

  // A child inherits its parent's variables. Of a family with one rank, the busiest holds it.
  void unrank_heirs() {
    std::map<std::tuple<std::string_view, std::string_view, uint32_t, uint32_t>,
             std::vector<Member*>>
        claims;
    for (Member* member : by_start_) {
      if (member->rank) {
        claims[{member->host, member->job, *member->rank, member->ranks}].push_back(member);
      }
    }
    for (const auto& [place, claimants] : claims) {
      for (auto a = claimants.begin(); a != claimants.end(); ++a) {
        for (auto b = a + 1; b != claimants.end(); ++b) {
          if (!are_family(*a, *b)) continue;
          ((*a)->activity < (*b)->activity ? *a : *b)->rank.reset();
          relate(*a, *b);
        }
      }
    }
  }

  bool are_family(Member* a, Member* b) const {
    const auto is_child = [&](Member* child, Member* parent) {
      return parents_.contains(child) && parents_.at(child) == parent;
    };
    if (a->pid == b->pid) return b->is_attached && was_alive_during(*a, *b);
    return (are_siblings(*a, *b) && a->parent_pid > 1 && overlap(*a, *b)) || is_child(a, b) ||
           is_child(b, a);
  }

  // The surest sign first: one parent and one time, then either, then only that no rank repeats.
  void gather_runs() {
    for (Member* member : by_start_) {
      if (!member->rank) continue;
      runs_.push_back({{{*member->rank, member}}, member, member->job, member->to_ns});
    }
    for (const auto& [same_time, same_parent] :
         {std::pair(true, true), {true, false}, {false, true}, {false, false}}) {
      merge_runs(same_time, same_parent);
    }
  }

  void merge_runs(bool same_time, bool same_parent) {
    std::vector<Run> merged;
    for (Run& run : runs_) {
      const auto into = std::find_if(merged.rbegin(), merged.rend(), [&](const Run& earlier) {
        return (!same_time || earlier.overlaps(run)) &&
               (!same_parent || are_siblings(*earlier.first, *run.first)) &&
               earlier.has_room_for(run);
      });
      if (into == merged.rend()) {
        merged.push_back(std::move(run));
        continue;
      }
      into->by_rank.merge(run.by_rank);
      into->to_ns = std::max(into->to_ns, run.to_ns);
      if (into->id.empty()) into->id = run.id;
    }
    runs_ = std::move(merged);
  }

  // A rank can start another program through a shell, which leaves no capture to link the two.
  void unrank_strays() {
    for (Run& run : runs_) {
      if (run.is_whole()) continue;
      std::erase_if(run.by_rank, [&](const auto& held) {
        Member* stray = held.second;
        for (const Run& whole : runs_) {
          if (&whole == &run || !whole.is_whole() || !whole.by_rank.contains(held.first)) continue;
          Member* holder = whole.by_rank.at(held.first);
          if (holder->host != stray->host || holder->job != stray->job ||
              holder->ranks != stray->ranks || holder->command == stray->command ||
              !overlap(*holder, *stray)) {
            continue;
          }
          stray->rank.reset();
          relate(stray, holder);
          return true;
        }
        return false;
      });
    }
  }

  void join(Member* member, Member* leader) {
    ++families_;
    for (std::vector<Member*> waiting{member}; !waiting.empty();) {
      Member* next = waiting.back();
      waiting.pop_back();
      leaders.emplace(next, leader);
      next->family = families_;
      for (auto [kin, end] = kin_.equal_range(next); kin != end; ++kin) {
        if (!kin->second->rank && !leaders.contains(kin->second)) waiting.push_back(kin->second);
      }
    }
  }

  // With its kin, or else with ranks that ran beside it, or else with the others of its id.
  void place_the_unranked() {
    for (const Run& run : runs_) {
      if (run.by_rank.empty()) continue;
      Member* leader = run.by_rank.begin()->second;
      leader->job = run.id;
      for (const auto& [rank, member] : run.by_rank) join(member, leader);
    }
    std::map<std::string, Member*> by_id;
    for (Member* member : by_start_) {
      if (member->rank) continue;
      const bool launches = is_launcher(member->command);
      const auto beside = std::find_if(by_start_.begin(), by_start_.end(), [&](Member* other) {
        return other->rank && other->host == member->host &&
               (launches ? was_alive_during(*member, *other) : overlap(*member, *other)) &&
               (member->job.empty() || is_within(other->job, member->job));
      });
      if (!leaders.contains(member)) {
        join(member, beside != by_start_.end() ? leaders.at(*beside)
                                               : by_id.emplace(member->job, member).first->second);
      }
      const auto [kin, end] = kin_.equal_range(member);
      member->is_bystander =
          !member->has_work &&
          ((launches && beside != by_start_.end()) || std::any_of(kin, end, [](const auto& link) {
             return link.second->rank || link.second->has_work;
           }));
    }
  }

  std::vector<Member*> by_start_;
  std::map<Member*, Member*> parents_;
  std::multimap<Member*, Member*> kin_;
  std::vector<Run> runs_;
  size_t families_ = 0;
};

// An id that is missing or repeats gets a number. A lone job needs no name.
void name_jobs(std::vector<std::vector<Member>>& jobs) {
  std::map<std::string, size_t> uses, numbered;
  for (const auto& job : jobs) ++uses[job.front().job];
  for (auto& job : jobs) {
    const std::string id = job.front().job;
    std::string name = id;
    if (jobs.size() > 1 && (id.empty() || uses.at(id) > 1)) {
      do {
        name = (id.empty() ? "run-" : id + "/run-") + std::to_string(++numbered[id]);
      } while (uses.contains(name));
    }
    for (Member& member : job) member.job = name;
  }
}

}  // namespace

Member::Member(std::string path, const Capture& capture)
    : file(std::move(path)),
      host(capture.host),
      command(capture.command),
      job(capture.text(capture.header.job.id)),
      pid(capture.header.pid),
      parent_pid(capture.header.parent_pid),
      rank(capture.rank()),
      ranks(std::max(capture.header.job.ranks, 1U) - 1),
      from_ns(capture.header.start_unix_ns),
      to_ns(from_ns + capture.elapsed_ns(capture.last_ns)),
      has_exited(capture.state == ProcessState::exited),
      is_attached(capture.has_flag(flag_attached)) {
  uint64_t calls = 0;
  for (const auto& [id, call] : capture.calls) {
    calls += call.figures.count;
    const bool is_work = call.category == Category::allocate || call.category == Category::copy ||
                         call.category == Category::launch;
    has_work |= is_work && call.figures.count > call.figures.errors;
  }
  // Only the capture's beginning has been read, but its header covers the whole run.
  has_work |= capture.header.gpu_busy_ns > 0;
  for (const MemoryTotals& totals : capture.header.memory) has_work |= totals.allocations > 0;
  activity = {!is_attached, capture.header.gpu_busy_ns, calls, capture.header.used};
}

std::vector<Member> sorted_into_jobs(std::vector<Member> members) {
  const auto leaders = Sorter(members).leaders;
  std::map<const Member*, std::vector<Member>> by_leader;
  for (const Member& member : members) {
    const Member* leader = leaders.at(&member);
    by_leader[leader].emplace_back(member).job = leader->job;
  }
  std::multimap<uint64_t, std::vector<Member>> by_start;
  for (auto& [leader, job] : by_leader) by_start.emplace(leader->from_ns, std::move(job));
  std::vector<std::vector<Member>> jobs;
  jobs.reserve(by_start.size());
  for (auto& [from_ns, job] : by_start) jobs.push_back(std::move(job));
  name_jobs(jobs);

  members.clear();
  for (auto& job : jobs) {
    std::stable_sort(job.begin(), job.end(), [](auto& a, auto& b) { return a.rank < b.rank; });
    for (Member& member : job) member.has_ranked_peers = job.back().rank.has_value();
    std::move(job.begin(), job.end(), std::back_inserter(members));
  }
  return members;
}

bool is_within(std::string_view name, std::string_view id) {
  return name.starts_with(id) &&
         (name.size() == id.size() || std::string_view("._/").find(name[id.size()]) != id.npos);
}

}  // namespace cutrace
