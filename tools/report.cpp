#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "capture/reader.hpp"
#include "tools/dwarf_symbols.hpp"
#include "tools/files.hpp"
#include "tools/report_json.hpp"
#include "tools/report_text.hpp"
#include "tools/terminal.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

// A capture that cannot be read is named and fails the command, but the others are still reported.
int report(const ReportOptions& options) {
  const bool as_json = options.format == "json";
  if (as_json && !(options.tables.empty() && options.calls.empty())) {
    throw UsageError(
        "--table and --call choose parts of the text report; JSON always has them all");
  }
  const Style style = as_json ? Style{} : output_style(options.output.empty());
  for (const std::string& folder : options.binaries) {
    if (std::error_code error; !std::filesystem::is_directory(folder, error)) {
      throw UsageError("--binaries needs a folder, and " + folder + " is none");
    }
  }
  const std::unique_ptr<Symbols> symbols = open_symbols(options.binaries);
  auto [files, problems] = find_captures(options.paths);
  std::vector<std::string> parts;
  std::set<std::string> unseen_calls(options.calls.begin(), options.calls.end());
  unseen_calls.erase("all");

  for (const std::string& file : files) {
    try {
      FileSource source(file);
      Capture capture = read_capture(source);
      capture.path = file;
      const Timeline timeline = read_timeline(source, capture);
      for (const std::string& problem : capture.problems) {
        std::cerr << "cutrace: warning: " << printable(file) << ": " << problem << '\n';
      }
      const Analysis analysis(capture, style, {symbols.get(), &timeline});
      parts.push_back(as_json ? process_json(analysis)
                              : report_text(analysis, options.tables, options.calls));
      std::erase_if(unseen_calls, [&](const std::string& name) {
        return std::any_of(analysis.operations.begin(), analysis.operations.end(),
                           [&](const Operation& operation) { return operation.is_called(name); });
      });
    } catch (const CaptureError& error) {
      problems.push_back(file + ": " + error.what());
    }
  }

  if (!parts.empty()) {
    for (const std::string& name : unseen_calls) {
      problems.push_back("no call named " + name + " was recorded; --table calls lists them");
    }
    const std::string text = as_json ? report_json(parts) : joined(parts);
    // Each text part ends its own last line, so the last one needs no blank line after it.
    write_output(options.output, std::string_view(text).substr(0, text.size() - (as_json ? 0 : 1)));
  }
  for (const std::string& problem : problems)
    std::cerr << "cutrace: " << printable(problem) << '\n';
  return problems.empty() ? 0 : exit_failed;
}

}  // namespace cutrace
