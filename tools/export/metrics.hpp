#pragma once

#include <map>
#include <string>

#include "analysis/budget.hpp"

namespace cutrace {

// Prometheus's text format, for any number of processes. docs/reference/exports.md lists them.
class Metrics {
 public:
  // The timeline gives a budget to a capture that has none among its totals.
  void add(const Capture& capture, const Timeline* timeline = nullptr);
  std::string text() const;

 private:
  void sample(size_t family, std::string_view suffix, const std::string& labels,
              const std::string& value);
  void add_call(const std::string& labels, const CallFigures& figures, bool has_waits);
  void add_budget(const std::string& process, const Budget& budget);

  std::map<size_t, std::string> samples_;  // by family, since each family's must stand together
  std::map<std::string, size_t> identities_;
};

}  // namespace cutrace
