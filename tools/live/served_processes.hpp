#pragma once

#include <map>
#include <string>
#include <utility>

#include "tools/export/metrics.hpp"

namespace cutrace {

// Follows processes from one scrape to the next, so that each series stays one process's, and so
// that a rate gets the GPU time between a process's last scrape and its end.
class ServedProcesses {
 public:
  // Prometheus takes a series that has no sample for this long to be gone.
  static constexpr uint64_t kept_for_ns = 300'000'000'000;

  // `running` is by pid, as this process sees it.
  Metrics update(const std::map<int, Capture>& running, uint64_t now_ns);

 private:
  using Key = std::pair<int, uint64_t>;  // a pid, and when its capture began

  struct Process {
    std::string labels, path;
    Metrics metrics{};
    uint64_t ended_ns = 0;  // when that was noticed
  };

  std::string free_labels(const Capture& capture) const;
  void note_end(const Key& key, Process& process, uint64_t now_ns);

  std::map<Key, Process> running_, ended_;
};

}  // namespace cutrace
