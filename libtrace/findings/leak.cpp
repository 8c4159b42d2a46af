// `leak`: the live allocations of one line keep growing.
#include "analysis/allocations.hpp"
#include "findings/finders.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_live = 20;

struct Growth {
  const AllocationRow* row = nullptr;
  uint64_t from_ns = UINT64_MAX, to_ns = 0;
};

// It grew in each quarter of a time that is half of the run or more, and reaches into its last
// quarter. A cache is full long before that.
std::optional<Growth> growth_of(const Facts& facts, const AllocationRow& row) {
  Growth growth{&row};
  for (const AllocationSiteBlock* site : row.sites) {
    growth.from_ns = std::min(growth.from_ns, site->series.origin_ns);
    growth.to_ns = std::max(growth.to_ns, site->last_ns);
  }
  const Capture& capture = facts.capture;
  const uint64_t run_ns = minus(capture.elapsed_ns(capture.last_call_ns),
                                facts.totals.startup_ns + facts.split.loading_ns);
  const uint64_t span_ns = minus(growth.to_ns, growth.from_ns);
  // An attached window sees the allocations that replace earlier ones, but not those go.
  if (minus(row.live, capture.header.earlier_frees) < min_live || span_ns < run_ns / 2 ||
      minus(capture.last_call_ns, growth.to_ns) > run_ns / 4) {
    return std::nullopt;
  }
  LivePoint before{};
  for (uint64_t quarter = 1; quarter <= 4; ++quarter) {
    const LivePoint point = row.peak(growth.from_ns, growth.from_ns + span_ns / 4 * quarter);
    if (minus(point.count, before.count) < row.live / 10 || point.bytes <= before.bytes) {
      return std::nullopt;
    }
    before = point;
  }
  return row.live >= before.count - before.count / 10 ? std::optional(growth) : std::nullopt;
}

// The calls that made what is still live. The latest is the best example, since the earliest may be
// the program's set-up.
EventLister unfreed_allocations(const AllocationRow& row) {
  return [sites = row.sites](const EventSearch& search) {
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

}  // namespace

std::vector<Detection> find_leak(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const std::vector<AllocationRow> rows = allocation_rows(facts);
  std::vector<Growth> leaks;
  for (const AllocationRow& row : rows) {
    if (const auto growth = growth_of(facts, row)) leaks.push_back(*growth);
  }
  if (leaks.empty()) return {};
  const auto& [row, from_ns, to_ns] = leaks.front();
  uint64_t time_ns = 0;
  uint64_t launches = 0;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    const Category category = facts.operation_of(site.call).category;
    if (category == Category::launch) launches += site.count;
    if (category == Category::allocate && &facts.locator.at(site.stack) == row->location) {
      time_ns += own_time(site);
    }
  }
  // A program that has done nothing but allocate is still setting up.
  if (time_ns > (to_ns - from_ns) / 2 && launches < row->live / 2) return {};

  Detection finding{.id = "leak",
                    .measured = true,
                    .call = facts.capture.call_name(row->call),
                    .time_ns = time_ns,
                    .min_share = 0,
                    .site = row->where};
  finding.evidence = {unfreed_allocations(*row), row->sites.front()};
  for (size_t i = 1; i < std::min<size_t>(leaks.size(), 4); ++i) {
    finding.related.push_back({"also", leaks[i].row->where.stack});
  }
  finding.figures = {{"growing_ns", to_ns - from_ns},
                     {"live", row->live},
                     {"live_bytes", row->live_bytes},
                     {"freed", minus(row->allocations, row->live)}};
  return {finding};
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track inside std::function

}  // namespace cutrace
