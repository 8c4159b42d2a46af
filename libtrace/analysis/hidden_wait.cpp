#include "analysis/hidden_wait.hpp"

#include <algorithm>

namespace cutrace {
namespace {

// With less of the wait than this, the first culprit is named as one among several.
constexpr double sole_culprit_share = 0.9;

std::string advice_for(const Operation& operation, const Work& culprit) {
  const std::string kind = culprit.kind == WorkKind::kernel  ? "kernel"
                           : culprit.kind == WorkKind::graph ? "graph"
                                                             : "transfer";
  const std::string cost = "The " + kind + " is the cost, so it is what to speed up. ";
  if (operation.category == Category::free) {
    return cost + "If the host has other work meanwhile, free later or reuse the buffer.";
  }
  if (operation.category == Category::copy) {
    return cost + "If the host has other work meanwhile, copy asynchronously with pinned memory.";
  }
  return cost + "If the host has other work meanwhile, make this call while the GPU is idle.";
}

}  // namespace

std::vector<std::pair<Ref, Culprit>> ranked_culprits(const CallFigures& figures) {
  std::vector<std::pair<Ref, Culprit>> ranked(figures.culprits.begin(), figures.culprits.end());
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return a.second.time_ns > b.second.time_ns;
  });
  return ranked;
}

std::vector<Finding> find_hidden_waits(const Analysis& analysis) {
  std::vector<Finding> findings;
  for (const Operation& operation : analysis.operations) {
    const CallFigures& figures = operation.figures;
    if (operation.category == Category::sync || figures.culprits.empty()) continue;
    const auto [ref, culprit] = ranked_culprits(figures).front();
    const Work& work = analysis.capture.work(ref);
    const uint64_t wait_ns = std::min(figures.wait_ns, figures.total_ns);
    const auto time = [&](uint64_t ns) { return format_duration(ns, analysis.style); };

    std::string summary = printable(operation.name) + " spent " + time(wait_ns) + " of its " +
                          time(figures.total_ns) + " waiting for ";
    const std::string name = describe_work(work, work.kind == WorkKind::graph ? 140 : 72);
    if (figures.culprits.size() == 1 ||
        static_cast<double>(culprit.time_ns) >= sole_culprit_share * static_cast<double>(wait_ns)) {
      summary += name;
    } else {
      summary += "GPU work, longest (" + time(culprit.time_ns) + ") for " + name;
    }
    const uint64_t rest_ns = figures.total_ns - wait_ns;
    summary += ". Its own cost was " + time(rest_ns - std::min(rest_ns, figures.startup_ns)) + '.';
    findings.push_back({"hidden-wait", true, operation.name, figures.blocked_wait_ns, ref,
                        std::move(summary), advice_for(operation, work)});
  }
  return findings;
}

}  // namespace cutrace
