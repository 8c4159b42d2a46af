// `leak`: one line's live allocations, tensors or handles keep growing.
#include "analysis/growth.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// The calls that made what is still live. The latest is the best example, since the earliest may be
// the program's set-up.
EventLister unfreed_allocations(const Growth& growth) {
  return [sites = growth.sites](const EventSearch& search) {
    const Sites& all = search.facts.capture.sites;
    std::set<std::pair<Ref, uint64_t>> live;
    for (const auto& [ref, site] : all.allocations) {
      if (std::find(sites.begin(), sites.end(), &site.block) == sites.end()) continue;
      for (const uint64_t made_ns : site.made_ns) live.emplace(ref, made_ns);
    }
    for (const TimedCall& call : search.timeline.calls) {
      const SiteBlock* site = find_in(all.calls, call.site);
      if (site != nullptr && live.contains({site->subject, call.start_ns})) {
        search.offer({&call, call.start_ns});
      }
    }
  };
}

Detection leak_at(const Facts& facts, const Growth& growth) {
  Detection finding{.id = "leak",
                    .measured = true,
                    .time_ns = growth.in_calls_ns,
                    .min_share = 0,
                    .site = growth.where};
  finding.figures = {{"growing_ns", growth.span.to_ns - growth.span.from_ns},
                     {"live", growth.live.count},
                     {"freed", minus(growth.made, growth.live.count)}};
  if (growth.live.bytes != 0) finding.add_figures({{"live_bytes", growth.live.bytes}});
  if (growth.held) {
    finding.other_culprit = plural_of(*growth.held);
  } else {
    finding.call = facts.capture.call_name(growth.call);
    finding.evidence = {unfreed_allocations(growth), growth.sites.front()};
  }
  return finding;
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track inside std::function

}  // namespace

// One for each kind of thing, at the line that keeps most.
std::vector<Detection> find_leak(const Inquiry& inquiry) {
  constexpr size_t most_other_lines = 3;
  std::map<std::optional<Held>, Detection> by_kind;
  for (const Growth& growth : growths_in(inquiry.facts)) {
    const auto known = by_kind.find(growth.held);
    if (known == by_kind.end()) {
      by_kind.emplace(growth.held, leak_at(inquiry.facts, growth));
    } else if (known->second.related.size() < most_other_lines) {
      known->second.related.push_back({"also", growth.where.stack});
    }
  }
  std::vector<Detection> findings;
  findings.reserve(by_kind.size());
  for (auto& [kind, finding] : by_kind) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cutrace
