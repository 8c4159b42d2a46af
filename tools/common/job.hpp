// The figures of several processes, added up by name. It keeps no pointer into a capture.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/common/distribution.hpp"
#include "tools/common/gpus.hpp"
#include "tools/ranks/peer.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {

// Empty if it has none.
inline std::string_view job_name(const Capture& capture) {
  return capture.text(capture.header.job.id);
}

// "exited with status 1", or "crashed or was killed". Empty if it ended well, or is still running.
std::string failure_of(const Capture& capture);

// The budget of a process's busiest GPU, in brief.
struct BriefBudget {
  double idle_share = 0;
  std::optional<uint64_t> steps{}, step_p50_ns{};
  std::optional<Spent> cause{};  // of the most idle time
  double cause_share = 0;
  std::string site{};  // that has most of that, if any stands out
};

struct JobProcess {
  std::string file, program, host, device, top_finding;
  std::string job;  // its name, or empty
  uint32_t pid = 0, ranks = 0;
  std::optional<uint32_t> rank;
  Mode mode = Mode::light;
  ProcessState state = ProcessState::exited;
  std::optional<uint32_t> exit_status;
  std::string failure;  // as failure_of() gives it
  uint64_t start_unix_ns = 0, last_unix_ns = 0;
  uint64_t run_ns = 0, in_cuda_ns = 0;  // both without start-up
  uint64_t waiting_ns = 0;
  std::optional<uint64_t> gpu_busy_ns;  // when any of them was
  std::vector<BusyGpu> gpus;
  bool has_several_gpus = false;
  std::optional<BriefBudget> budget;
  bool is_narrowed = false;
  // On whichever of its GPUs spent longest on each.
  uint64_t collective_ns = 0;  // NCCL's kernels
  uint64_t own_work_ns = 0;    // all else
  Peer peer;
  bool has_failure_finding = false;

  // Null if busy time was not measured.
  const BusyGpu* busiest_gpu() const;

  // "rank 3 (pid 4121 on node1)"
  std::string label() const;
};

// A call, an NVTX range, or a kernel, graph or kind of copy.
struct JobTimes {
  Distribution time;
  uint64_t errors = 0, wait_ns = 0, bytes = 0;
  WorkKind kind = WorkKind::kernel;
  // For a comparison.
  uint64_t first_use_ns = 0;  // start-up, and the loading of code
  uint64_t rest_ns = 0;       // the total, less that and each process's slowest
  uint64_t warm_max_ns = 0;   // the slowest, less its first use
};

struct JobFinding {
  uint64_t processes = 0, time_ns = 0;
  std::optional<uint64_t> gain_ns;
  uint64_t worth_ns = 0;  // as each process ranks it: by its gain, or with no budget, by its time
  uint64_t longest_ns = 0;
  size_t longest_in = 0;  // which process the rest is from
  bool is_failure = false;
  std::string summary, site;
};

struct Straggler {
  size_t process = 0;
  uint64_t behind_ns = 0;
  std::string reason;
};

struct Job {
  // Quantiles of GPU work need a pass over its events.
  explicit Job(bool with_work_samples = false) : with_work_samples_(with_work_samples) {}

  void add(const Analysis& analysis);

  // Whether its processes are those of several jobs, which cannot hold each other up.
  bool is_mixed() const;

  // docs/reference/jobs.md has the rule.
  std::optional<Straggler> straggler(const Style& style) const;

  // The cause of a hang, or the first to fail, or else the straggler, or the one with the longest
  // finding, or the busiest.
  size_t most_telling() const;

  // Of those that the launcher announced, in any of its jobs.
  std::vector<uint32_t> missing_ranks() const;

  std::vector<JobProcess> processes;
  std::map<std::string, JobTimes> calls, works;
  std::map<std::pair<std::string, std::string>, JobFinding> findings;  // by id and call
  MemoryTotals memory[memory_kinds] = {};  // a peak is the sum of the processes' peaks

 private:
  void add_works(const Analysis& analysis);

  bool with_work_samples_;
};

// The entries of a map, greatest measure first.
template <typename Map, typename Measure>
auto ranked(const Map& map, Measure measure) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::stable_sort(entries.begin(), entries.end(),
                   [&](auto* a, auto* b) { return measure(a->second) > measure(b->second); });
  return entries;
}

inline uint64_t total_time(const JobTimes& times) { return times.time.total; }
inline auto finding_worth(const JobFinding& finding) {
  return std::tuple(finding.is_failure, finding.worth_ns, finding.time_ns);
}

}  // namespace cutrace
