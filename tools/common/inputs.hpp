#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/analysis.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

// The captures that a verb reads, in order of rank. One that cannot be read is named and fails the
// command, but the others are still read.
class Inputs {
 public:
  // A folder stands for the captures in it. No path stands for the newest capture in
  // CUTRACE_OUTPUT or the working folder.
  explicit Inputs(const InputOptions& options);

  const std::vector<std::string>& files() const { return files_; }
  size_t size() const { return files_.size(); }

  // Only one is in memory at a time. Each returns how many could be read.
  size_t each_capture(const std::function<void(const Capture&, Source&)>& visit);
  size_t each_analysis(const Style& style, const std::function<void(const Analysis&)>& visit);

  // The first CUDA call of any of them, by the wall clock, which alone is common to several hosts.
  uint64_t origin_unix_ns() const { return origin_unix_ns_; }

  // What --from and --to ask for, on this capture's clock. Nothing if it began after that.
  std::optional<TimeSpan> span_in(const Capture& capture) const;
  Timeline timeline_of(const Capture& capture, Source& source);

  void add_problem(std::string problem) { problems_.push_back(std::move(problem)); }

  // Prints the problems, and returns the exit status.
  int finish() const;

 private:
  std::vector<std::string> files_, problems_;
  std::set<std::string> warned_;
  std::unique_ptr<Symbols> symbols_;
  TimeSpan span_;                         // from the origin
  std::optional<size_t> events_in_span_;  // once any have been asked for
  uint64_t origin_unix_ns_ = UINT64_MAX;
};

// CUTRACE_OUTPUT, or else the working folder.
std::string default_capture_folder();

}  // namespace cutrace
