#include "tools/common/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "read/reader.hpp"
#include "read/timeline_reader.hpp"
#include "settings/launcher_names.hpp"
#include "settings/settings.hpp"
#include "tools/common/capture_file.hpp"
#include "tools/common/dwarf_symbols.hpp"
#include "tools/common/folders.hpp"
#include "tools/common/ranks.hpp"
#include "tools/common/terminal.hpp"
#include "tools/narrow/narrow.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

// Enough for who a process is, and for its first calls.
constexpr size_t surveyed_bytes = size_t{512} << 10;
constexpr uint64_t most_event_bytes = uint64_t{2} << 30;  // that are read at once

// Each of many captures gets its share of one allowance. A replay needs whole steps, though.
size_t bytes_in_brief(const Capture& capture, size_t captures) {
  constexpr size_t allowance = size_t{768} << 20, least_share = size_t{768} << 10;
  constexpr size_t least_steps = 4, bytes_of_call = 8 * CallEvent::least_words + sizeof(GpuEvent);
  uint64_t calls = 0, of_steps = 0;
  for (const auto& [id, call] : capture.calls) calls += call.figures.count;
  for (const StepsBlock& steps : capture.rows<StepsBlock>()) {
    if (steps.count > 0) of_steps = calls / steps.count * least_steps * bytes_of_call;
  }
  return std::clamp<uint64_t>(std::max(allowance / captures, of_steps), least_share,
                              replayed_bytes);
}

std::string why_none(const std::string& folder, const FolderSearch& found) {
  return folder + ": " +
         (found.error.empty() ? "no captures here; make one with cutrace run -- CMD" : found.error);
}

void take_place(Capture& capture, const Member& member, bool has_all_ranks) {
  constexpr Ref unused_ref = 1;  // it lies inside the header
  JobPlace& place = capture.header.job;
  if (!member.rank) place = {};
  if (!has_all_ranks) place.ranks = 0;
  place.id = unused_ref;
  (*capture.strings)[unused_ref] = member.job;
}

}  // namespace

Inputs::Inputs(const InputOptions& options) : range_(options.range) {
  for (const std::string& folder : options.binaries) {
    if (std::error_code error; !fs::is_directory(folder, error)) {
      throw UsageError("--binaries needs a folder, and " + folder + " is none");
    }
  }
  span_ = {parse_time(options.from).value_or(0), parse_time(options.to).value_or(UINT64_MAX)};
  if (span_.to_ns <= span_.from_ns) throw UsageError("--to must be later than --from");
  is_limited_ = parse_time(options.from) || parse_time(options.to);
  symbols_ = open_symbols(options.binaries);
  chosen_ranks_ = parse_ranks(options.ranks).value_or(std::set<uint32_t>{});

  const std::string job(trimmed(options.job));
  if (!options.paths.empty() || !job.empty()) {
    add_named(options.paths.empty() ? std::vector{default_capture_folder()} : options.paths);
  } else {
    add_newest(options.newest_brings_its_job || !chosen_ranks_.empty());
  }
  if (!job.empty() && !members_.empty()) keep_job(job);
  for (const Members members : jobs()) note_absent_ranks(members);
  if (!chosen_ranks_.empty() && !members_.empty()) keep_ranks();
  for (const Member& member : members_) {
    origin_unix_ns_ = std::min(origin_unix_ns_, member.from_ns);
    places_.emplace(member.file, &member - members_.data());
  }
  if (!range_.empty()) require_range();
}

// A launcher has no ranges, so one process that has it is enough.
void Inputs::require_range() {
  constexpr size_t max_named = 12;
  std::vector<std::string> names;
  bool has_read = false;
  for (const Member& member : members_) {
    try {
      const Capture capture = read_capture(*open_capture(member.file));
      if (has_range(capture, range_)) return;
      has_read = true;
      for (const RangeRow& row : ranked_ranges(capture)) {
        const std::string name = '\'' + cut_to(row.name, 48) + '\'';
        if (row.style != RangeStyle::mark && names.size() <= max_named &&
            std::ranges::count(names, name) == 0) {
          names.push_back(name);
        }
      }
    } catch (const CaptureError&) {
      continue;  // it is named when its turn comes
    }
  }
  if (!has_read) return;
  if (names.size() > max_named) names.back() = "and more: --table ranges";
  std::string known;
  for (const std::string& name : names) known += (known.empty() ? "" : ", ") + name;
  add_problem("no NVTX range is named '" + range_ + "'; " +
              (known.empty() ? "none was recorded" : "the run has " + known));
  members_.clear();
}

void Inputs::add(const std::string& file, bool must_be_readable) {
  try {
    members_.emplace_back(file, read_capture(*open_beginning(file, surveyed_bytes)));
  } catch (const CaptureError& error) {
    if (must_be_readable) add_problem(file + ": " + error.what());
  }
}

void Inputs::add_named(const std::vector<std::string>& paths) {
  std::set<fs::path> seen;
  std::error_code error;
  for (const std::string& path : paths) {
    const FolderSearch found = fs::is_directory(path, error) ? search_folder(path, Effort::thorough)
                                                             : FolderSearch{{path}, {}, {}};
    if (found.files.empty() || !found.error.empty()) add_problem(why_none(path, found));
    append(unsearched_, found.unsearched);
    for (const std::string& file : found.files) {
      const fs::path real = fs::canonical(file, error);
      if (error || seen.insert(real).second) add(file);
    }
  }
  members_ = sorted_into_jobs(std::move(members_));
}

void Inputs::add_newest(bool with_its_job) {
  const std::string folder = default_capture_folder();
  const FolderSearch found = search_folder(folder, Effort::brief);
  if (found.files.empty()) {
    unsearched_ = found.unsearched;
    return add_problem(why_none(folder, found));
  }
  std::error_code error;
  const std::string newest =
      *std::max_element(found.files.begin(), found.files.end(), [&](auto& a, auto& b) {
        return fs::last_write_time(a, error) < fs::last_write_time(b, error);
      });
  if (!fs::equivalent(fs::absolute(newest).parent_path(), folder, error)) {
    say("the newest capture is " + shell_word(newest));
  }
  add(newest);
  if (members_.empty()) return;
  for (const std::string& file : found.files) {
    if (with_its_job && file != newest) add(file, false);
  }
  members_ = sorted_into_jobs(std::move(members_));
  for (const Members job : jobs()) {
    const auto own =
        std::find_if(job.begin(), job.end(), [&](auto& m) { return m.file == newest; });
    if (own == job.end()) continue;
    // Where there are no ranks, the group has earlier runs too.
    std::vector<Member> kept;
    std::copy_if(job.begin(), job.end(), std::back_inserter(kept), [&](const Member& other) {
      return own->has_ranked_peers || other.family == own->family;
    });
    members_ = std::move(kept);
    return;
  }
}

void Inputs::keep_job(const std::string& name) {
  constexpr size_t max_named = 8;
  const std::vector<Members> all = jobs();
  std::string known;
  for (const Members job : std::span(all).last(std::min(all.size(), max_named))) {
    known += (known.empty() ? "" : ", ") + job.front().job;
  }
  std::erase_if(members_, [&](const Member& member) {
    return !is_within(lower_case(member.job), lower_case(name));
  });
  if (!members_.empty()) return;
  add_problem("no job is named " + name +
              (known.empty() ? "; these captures have no job's id" : "; the newest are " + known));
}

void Inputs::note_absent_ranks(Members job) {
  std::set<uint32_t> present;
  for (const Member& member : job) {
    if (member.rank) present.insert(*member.rank);
  }
  if (std::all_of(job.begin(), job.end(), [](auto& one) {
        return !one.rank && !one.has_work && is_launcher(one.command);
      })) {
    absent_ranks_ = job.front().file + " is a launcher's, and its ranks left no capture";
  }
  std::vector<uint32_t> absent = absent_ranks(present, present.empty() ? 0 : job.back().ranks);
  std::erase_if(absent, [&](uint32_t rank) {
    return !chosen_ranks_.empty() && !chosen_ranks_.contains(rank);
  });
  if (absent.empty()) return;
  absent_ranks_ = "no capture for " + ranks_text(absent) +
                  (job.back().job.empty() ? "" : " of job " + job.back().job) +
                  "; --rank chooses only some";
}

void Inputs::keep_ranks() {
  std::set<uint32_t> unseen = chosen_ranks_;
  for (const Member& member : members_) {
    if (member.rank) unseen.erase(*member.rank);
  }
  if (!unseen.empty()) add_problem("no capture for " + ranks_text({unseen.begin(), unseen.end()}));
  std::erase_if(members_, [&](const Member& member) {
    return !member.rank || !chosen_ranks_.contains(*member.rank);
  });
}

std::vector<std::string> Inputs::files() const {
  std::vector<std::string> files;
  files.reserve(members_.size());
  for (const Member& member : members_) files.push_back(member.file);
  return files;
}

std::vector<Inputs::Members> Inputs::jobs() const {
  std::vector<Members> jobs;
  for (auto first = members_.begin(); first != members_.end();) {
    const auto end =
        std::find_if(first, members_.end(), [&](auto& other) { return other.job != first->job; });
    jobs.emplace_back(std::exchange(first, end), end);
  }
  return jobs;
}

size_t Inputs::each_capture(Members members, const std::function<void(Capture&, Source&)>& visit) {
  Progress progress;
  size_t read = 0;
  for (const Member& member : members) {
    progress.show("capture " + format_count(places_.at(member.file) + 1) + " of " +
                  format_count(size()));
    try {
      const std::unique_ptr<Source> source = open_capture(member.file);
      Capture capture = read_capture(*source);
      capture.path = member.file;
      take_place(capture, member, chosen_ranks_.empty());
      for (const std::string& problem : capture.problems) {
        const std::string message = member.file + ": " + problem;
        if (warned_.insert(message).second) warn(message);
      }
      visit(capture, *source);
      ++read;
    } catch (const CaptureError& error) {
      add_problem(member.file + ": " + error.what());
    }
  }
  return read;
}

size_t Inputs::each_capture(const std::function<void(const Capture&, Source&)>& visit) {
  return each_capture(members_, visit);
}

void Inputs::analyse_part(Capture& capture, Source& source, const Style& style,
                          const AnalysisVisitor& visit) {
  const TimeSpan span = span_in(capture).value_or(TimeSpan{0, 0});
  Timeline whole = read_timeline(source, capture);
  RunPart part = part_of(capture, whole, span, range_);
  // Of a very large ring only the newest events are read, unless others are asked for.
  if (part.is_cut && is_limited() && capture.header.used > most_event_bytes) {
    whole = {};
    whole = read_timeline(source, capture, span);
    part = part_of(capture, whole, span, range_);
  }
  const bool is_cut = part.is_cut;
  const Narrowed narrowed(capture, std::move(part), whole, symbols_.get());
  const Extras extras = narrowed.extras();
  // A part that is cut has a notice of its own.
  events_in_span_ = events_in_span_.value_or(0) + extras.timeline->size() + (is_cut ? 1 : 0);
  visit({capture, style, extras});
}

size_t Inputs::each_analysis(Members members, const Style& style, const AnalysisVisitor& visit) {
  return each_capture(members, [&](Capture& capture, Source& source) {
    if (is_limited() || !range_.empty()) return analyse_part(capture, source, style, visit);
    const Timeline timeline = read_timeline(source, capture);
    visit(analysis_of(capture, timeline, style));
  });
}

size_t Inputs::each_brief_analysis(Members members, const Style& style,
                                   const AnalysisVisitor& visit) {
  if (!has_many() || is_limited() || !range_.empty()) return each_analysis(members, style, visit);
  return each_capture(members, [&](Capture& capture, Source& source) {
    const Timeline end = read_timeline_end(source, capture, bytes_in_brief(capture, size()));
    visit(analysis_of(capture, end, style));
  });
}

size_t Inputs::each_analysis(const Style& style, const AnalysisVisitor& visit) {
  return each_analysis(members_, style, visit);
}

std::optional<TimeSpan> Inputs::span_in(const Capture& capture) const {
  const FileHeader& header = capture.header;
  const uint64_t late_ns = minus(header.start_unix_ns, origin_unix_ns_);
  if (span_.to_ns < late_ns) return std::nullopt;
  TimeSpan span;
  if (span_.from_ns > late_ns) span.from_ns = header.start_ns + span_.from_ns - late_ns;
  if (span_.to_ns != UINT64_MAX) span.to_ns = header.start_ns + span_.to_ns - late_ns;
  return span;
}

Timeline Inputs::timeline_of(const Capture& capture, Source& source) {
  const auto span = span_in(capture);
  Timeline timeline = span ? read_timeline(source, capture, *span) : Timeline{};
  events_in_span_ = events_in_span_.value_or(0) + timeline.size();
  return timeline;
}

std::string Inputs::what_is_missing() const {
  if (!problems_.empty()) return problems_.front();
  return unsearched_.empty() ? absent_ranks_ : unsearched_.front();
}

int Inputs::finish() const {
  if (is_limited() && events_in_span_ == size_t{0}) {
    warn("no event lies between --from and --to, which count from the first CUDA call");
  }
  for (const std::string& part : unsearched_) warn(part);
  for (const std::string& problem : problems_) say(problem);
  return problems_.empty() ? 0 : exit_failed;
}

std::string default_capture_folder() {
  const std::string folder = expand_output(read_settings(getenv).output, getenv).settled;
  return folder.empty() ? "." : folder;
}

}  // namespace cutrace
