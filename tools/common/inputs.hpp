#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "read/source.hpp"
#include "tools/common/roster.hpp"
#include "tools/verbs.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {

// The captures that a verb reads, by job and then by rank. One that cannot be read is named and
// fails the command, but the others are still read. Each Capture that it gives has the rank and the
// job's name that sorted_into_jobs() settled on.
class Inputs {
 public:
  using Members = std::span<const Member>;
  using AnalysisVisitor = std::function<void(const Analysis&)>;

  // A folder stands for the captures in it and below it. No path stands for the newest capture in
  // or below CUTRACE_OUTPUT or the working folder.
  explicit Inputs(const InputOptions& options);

  std::vector<std::string> files() const;
  size_t size() const { return members_.size(); }
  std::vector<Members> jobs() const;  // oldest first

  // Only one is in memory at a time. Each returns how many could be read. An analysis is of the
  // part that --from, --to and --range choose.
  size_t each_capture(const std::function<void(const Capture&, Source&)>& visit);
  size_t each_analysis(const Style& style, const AnalysisVisitor& visit);
  size_t each_analysis(Members members, const Style& style, const AnalysisVisitor& visit);

  // The same, for processes that are only summed up. Of many, it reads just the newest events.
  size_t each_brief_analysis(Members members, const Style& style, const AnalysisVisitor& visit);
  bool has_many() const { return size() > 16; }

  // The one whose file that is.
  const Member& member(const std::string& file) const { return members_[places_.at(file)]; }

  // The first CUDA call of any of them, by the wall clock, which alone is common to several hosts.
  uint64_t origin_unix_ns() const { return origin_unix_ns_; }

  // What --from and --to ask for, on this capture's clock. Nothing if it began after that.
  std::optional<TimeSpan> span_in(const Capture& capture) const;
  Timeline timeline_of(const Capture& capture, Source& source);
  bool is_limited() const { return is_limited_; }

  // The timeline is that of the whole run. The result points into it, and into the capture.
  Analysis analysis_of(const Capture& capture, const Timeline& timeline, const Style& style = {}) {
    return {capture, style, {symbols_.get(), &timeline}};
  }

  Symbols* symbols() const { return symbols_.get(); }

  void add_problem(std::string problem) { problems_.push_back(std::move(problem)); }

  // Why there may be more to the run than has been read; empty if there is not.
  std::string what_is_missing() const;

  // Prints the problems, and returns the exit status.
  int finish() const;

 private:
  void add_named(const std::vector<std::string>& paths);
  void add_newest(bool with_its_job);
  void add(const std::string& file, bool must_be_readable = true);
  void keep_job(const std::string& name);
  void note_absent_ranks(Members job);
  void keep_ranks();
  size_t each_capture(Members members, const std::function<void(Capture&, Source&)>& visit);
  void require_range();
  void analyse_part(Capture& capture, Source& source, const Style& style,
                    const AnalysisVisitor& visit);

  std::vector<Member> members_;
  std::map<std::string, size_t> places_;  // in `members_`, by file
  std::set<uint32_t> chosen_ranks_;       // empty for all
  std::vector<std::string> problems_, unsearched_;
  std::string absent_ranks_;  // of the newest job that lacks any
  std::set<std::string> warned_;
  std::unique_ptr<Symbols> symbols_;
  TimeSpan span_;            // from the origin
  bool is_limited_ = false;  // even by `--from 0`, since a part has no warm-up to leave out
  std::string range_;
  std::optional<size_t> events_in_span_;  // once any have been asked for
  uint64_t origin_unix_ns_ = UINT64_MAX;
};

// CUTRACE_OUTPUT, or else the working folder.
std::string default_capture_folder();

}  // namespace cutrace
