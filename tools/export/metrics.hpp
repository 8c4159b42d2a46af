#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "analysis/budget.hpp"

namespace cutrace {

// What tells a process's series apart. `run` numbers those that are otherwise alike.
std::string labels_of(const Capture& capture, size_t run = 1);

// Prometheus's text format, for any number of processes. docs/reference/exports.md lists them.
class Metrics {
 public:
  // The timeline gives a budget to a capture that has none among its totals.
  void add(const Capture& capture, const Timeline* timeline = nullptr);
  void add(const std::string& process, const Capture& capture, const Timeline* timeline = nullptr);
  void add(const Metrics& others);

  // Of one process's metrics, those that outlast it: its GPUs' time, if it has any.
  std::optional<Metrics> after_exit(const std::string& process) const;

  std::string text() const;

 private:
  void sample(size_t family, std::string_view suffix, const std::string& labels,
              const std::string& value);
  void add_call(const std::string& labels, const CallFigures& figures, bool has_waits);
  void add_causes(size_t family, const std::string& gpu, std::span<const uint64_t> time_ns);
  void add_budget(const std::string& process, const Budget& budget);

  std::map<size_t, std::string> samples_;  // by family, since each family's must stand together
  std::map<std::string, size_t> runs_;     // by labels
};

}  // namespace cutrace
