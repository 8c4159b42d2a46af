// The source of the hottest kernels, with each line's samples.
#include "tools/common/kernel_lines.hpp"
#include "tools/page/page_data.hpp"

namespace cutrace {
namespace {

// Each row is a line's number, its text, its share of the kernel, and its reason.
Json listing_of(std::string_view file, const std::map<uint64_t, const KernelLine*>& sampled,
                SourceFiles& sources) {
  constexpr uint64_t around = 2;
  Json rows = Json::array();
  uint64_t next = 1;
  for (const auto& [hot, unused] : sampled) {
    if (sources.line(file, hot) == nullptr) continue;
    for (next = std::max(next, minus(hot, around)); next <= hot + around; ++next) {
      const std::string* text = sources.line(file, next);
      if (text == nullptr) break;
      const auto found = sampled.find(next);
      rows.push_back({next, *text});
      if (found == sampled.end()) continue;
      const KernelLine& line = *found->second;
      rows.back().push_back(static_cast<double>(line.samples) /
                            static_cast<double>(std::max(line.kernel_samples, line.samples)));
      rows.back().push_back(stall_reasons[line.top_reason()].words);
    }
  }
  return rows;
}

}  // namespace

Json sources_json(const Capture& capture) {
  constexpr size_t most_listings = 16;
  const std::vector<KernelLine> lines = kernel_lines(capture);
  std::vector<std::pair<Ref, std::string_view>> hottest_first;
  std::map<std::pair<Ref, std::string_view>, std::map<uint64_t, const KernelLine*>> sampled;
  for (const KernelLine& line : lines) {
    if (line.file.empty() || line.samples < line.kernel_samples / 200) continue;
    auto& in_file = sampled[{line.work, line.file}];
    if (in_file.empty()) hottest_first.emplace_back(line.work, line.file);
    in_file[line.line] = &line;
  }
  SourceFiles sources(capture);
  Json listings = Json::array();
  for (const auto& key : hottest_first) {
    Json rows = listing_of(key.second, sampled[key], sources);
    if (rows.empty()) continue;
    listings.push_back({{"kernel", capture.work(key.first).name},
                        {"file", key.second},
                        {"rows", std::move(rows)}});
    if (listings.size() == most_listings) break;
  }
  return listings;
}

}  // namespace cutrace
