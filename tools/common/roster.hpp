// Which job each capture belongs to, and which process really holds each rank. Launchers give no
// id that is always there and always unique, so pids and times count too. docs/reference/jobs.md
// has the rules.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/capture.hpp"

namespace cutrace {

struct Member {
  Member(std::string path, const Capture& capture);

  std::string file, host, command;
  std::string job;  // the launcher's id; after sorting, a name that no other job has
  uint32_t pid, parent_pid;
  std::optional<uint32_t> rank;
  uint32_t ranks;           // as the launcher announced them, or 0
  uint64_t from_ns, to_ns;  // by the wall clock
  bool has_exited;          // if not, it may have lived on after `to_ns`
  bool is_attached;
  bool has_work = false;                                    // it allocated, copied or launched
  std::tuple<bool, uint64_t, uint64_t, uint64_t> activity;  // the busier of two compares greater

  // The rest is filled in by sorting.
  size_t family = 0;              // the same for a process and its kin that have no rank
  bool has_ranked_peers = false;  // its job has ranks, whether or not it holds one

  // A launcher, or another process that has no work of its own and is kin to one that has.
  bool is_bystander = false;
};

// Oldest job first, and by rank within a job.
std::vector<Member> sorted_into_jobs(std::vector<Member> members);

// Whether the name is that id, or that of a step, array task or run within it.
bool is_within(std::string_view name, std::string_view id);

}  // namespace cutrace
