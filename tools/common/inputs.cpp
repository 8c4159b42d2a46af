#include "tools/common/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "capture/block_walk.hpp"
#include "capture/reader.hpp"
#include "preload/settings.hpp"
#include "tools/common/dwarf_symbols.hpp"
#include "tools/common/terminal.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> captures_in(const std::string& folder,
                                     std::vector<std::string>& problems) {
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".cutrace") files.push_back(entry.path().lexically_normal());
  }
  if (files.empty()) {
    problems.push_back(
        folder + ": " +
        (error ? error.message() : "no captures here; make one with cutrace run -- CMD"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::vector<std::string> find_captures(const std::vector<std::string>& paths,
                                       std::vector<std::string>& problems) {
  std::vector<std::string> found;
  std::error_code error;
  if (paths.empty()) {
    const auto files = captures_in(default_capture_folder(), problems);
    const auto newest = std::max_element(files.begin(), files.end(), [&](auto& a, auto& b) {
      return fs::last_write_time(a, error) < fs::last_write_time(b, error);
    });
    if (newest != files.end()) found.push_back(*newest);
  }
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    for (std::string& file :
         fs::is_directory(path, error) ? captures_in(path, problems) : std::vector{path}) {
      const fs::path real = fs::canonical(file, error);
      if (error || seen.insert(real).second) found.push_back(std::move(file));
    }
  }
  return found;
}

}  // namespace

Inputs::Inputs(const InputOptions& options) {
  for (const std::string& folder : options.binaries) {
    if (std::error_code error; !fs::is_directory(folder, error)) {
      throw UsageError("--binaries needs a folder, and " + folder + " is none");
    }
  }
  span_ = {parse_time(options.from).value_or(0), parse_time(options.to).value_or(UINT64_MAX)};
  if (span_.to_ns <= span_.from_ns) throw UsageError("--to must be later than --from");
  symbols_ = open_symbols(options.binaries);

  std::multimap<uint32_t, std::string> by_rank;
  for (const std::string& file : find_captures(options.paths, problems_)) {
    try {
      FileSource source(file);
      const FileHeader header = read_header(source);
      origin_unix_ns_ = std::min(origin_unix_ns_, header.start_unix_ns);
      by_rank.emplace(header.job.rank, file);
    } catch (const CaptureError& error) {
      add_problem(file + ": " + error.what());
    }
  }
  for (auto& [rank, file] : by_rank) files_.push_back(std::move(file));
}

size_t Inputs::each_capture(const std::function<void(const Capture&, Source&)>& visit) {
  Progress progress;
  size_t read = 0;
  for (const std::string& file : files_) {
    progress.show("capture " + format_count(static_cast<size_t>(&file - files_.data()) + 1) +
                  " of " + format_count(files_.size()));
    try {
      FileSource source(file);
      Capture capture = read_capture(source);
      capture.path = file;
      for (const std::string& problem : capture.problems) {
        const std::string message = std::string(file).append(": ").append(problem);
        if (warned_.insert(message).second) warn(message);
      }
      visit(capture, source);
      ++read;
    } catch (const CaptureError& error) {
      add_problem(file + ": " + error.what());
    }
  }
  return read;
}

size_t Inputs::each_analysis(const Style& style,
                             const std::function<void(const Analysis&)>& visit) {
  return each_capture([&](const Capture& capture, Source& source) {
    const Timeline timeline = read_timeline(source, capture);
    visit(Analysis(capture, style, {symbols_.get(), &timeline}));
  });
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

int Inputs::finish() const {
  if (span_ != TimeSpan{} && events_in_span_ == size_t{0}) {
    warn("no event lies between --from and --to, which count from the first CUDA call");
  }
  for (const std::string& problem : problems_) say(problem);
  return problems_.empty() ? 0 : exit_failed;
}

std::string default_capture_folder() {
  const std::string folder = read_settings([](const char* name) { return getenv(name); }).output;
  return folder.empty() ? "." : folder;
}

}  // namespace cutrace
