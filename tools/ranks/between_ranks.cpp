#include "tools/ranks/between_ranks.hpp"

namespace cutrace {

std::vector<std::vector<Seated>> communicators_of(const Job& job) {
  std::map<uint64_t, std::map<uint32_t, Seated>> by_id;
  for (const JobProcess& process : job.processes) {
    for (const Seat& seat : process.peer.seats) {
      by_id[seat.communicator].insert_or_assign(seat.rank, Seated{&seat, &process});
    }
  }
  std::vector<std::vector<Seated>> all;
  for (const auto& [id, seats] : by_id) {
    if (seats.size() < 2) continue;
    std::vector<Seated>& members = all.emplace_back();
    for (const auto& [rank, member] : seats) members.push_back(member);
    std::ranges::stable_sort(members, {}, &Seated::rank);
  }
  return all;
}

std::vector<RanksFinding> findings_between_ranks(const Job& job, const Style& style) {
  std::vector<RanksFinding> findings;
  if (job.is_mixed()) return findings;
  for (const auto find : {find_collective_hang, find_late_rank}) {
    if (std::optional<RanksFinding> found = find(job, style)) findings.push_back(std::move(*found));
  }
  return findings;
}

}  // namespace cutrace
