#include "tools/common/kernel_lines.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <numeric>

#include "support/dynamic_linker.hpp"
#include "text/text.hpp"

namespace cutrace {

std::string KernelLine::site() const {
  if (!file.empty()) return std::string(file_name(file)) + ':' + std::to_string(line);
  return '+' + format_hex(line);
}

size_t KernelLine::top_reason() const {
  return static_cast<size_t>(std::ranges::max_element(by_reason) - by_reason.begin());
}

std::vector<KernelLine> kernel_lines(const Capture& capture) {
  std::vector<KernelLine> lines;
  std::map<Ref, uint64_t> by_kernel;
  for (const KernelLineBlock& block : capture.rows<KernelLineBlock>()) {
    const uint64_t samples = std::reduce(block.samples.begin(), block.samples.end());
    if (samples == 0) continue;
    lines.push_back(
        {block.work, capture.text(block.file, PATH_MAX), block.line, block.samples, samples});
    by_kernel[block.work] += samples;
  }
  for (KernelLine& line : lines) line.kernel_samples = by_kernel[line.work];
  std::ranges::stable_sort(lines, std::greater(), [](const KernelLine& line) {
    return std::tuple(line.kernel_samples, line.work, line.samples);
  });
  return lines;
}

// A capture may be someone else's, so it can bring nothing but source code into a report.
std::vector<std::string> SourceFiles::read(const std::string& path) const {
  constexpr off_t most_bytes = 4 << 20;
  constexpr size_t most_line_bytes = 400;
  constexpr std::string_view endings[] = {".cu", ".cuh", ".h",   ".hpp", ".hxx", ".c",
                                          ".cc", ".cpp", ".cxx", ".inl", ".py"};
  struct stat about {};
  if (std::ranges::none_of(endings, [&](auto ending) { return path.ends_with(ending); }) ||
      stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > most_bytes) {
    return {};
  }
  // Triton and torch.compile write their files during the run.
  const uint64_t changed_ns = static_cast<uint64_t>(about.st_mtim.tv_sec) * 1'000'000'000 +
                              static_cast<uint64_t>(about.st_mtim.tv_nsec);
  if (changed_ns > capture_.header.start_unix_ns + capture_.elapsed_ns(capture_.last_ns)) return {};
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (lines.empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    line.erase(std::min(line.find_last_not_of(" \t\r") + 1, most_line_bytes));
    std::ranges::replace(line, '\t', ' ');
    lines.push_back(std::move(line));
  }
  return lines;
}

const std::string* SourceFiles::line(std::string_view file, uint64_t number) {
  const auto [known, is_new] = files_.try_emplace(file);
  if (is_new) known->second = read(std::string(file));
  return number >= 1 && number <= known->second.size() ? &known->second[number - 1] : nullptr;
}

}  // namespace cutrace
