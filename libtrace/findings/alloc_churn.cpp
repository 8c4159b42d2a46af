// `alloc-churn`: a loop allocates and frees the same sizes. Where one of NVIDIA's libraries does
// that for it, the loop is setting up a handle or a plan, which is a `costly-query`.
#include "analysis/allocations.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_allocations = 10;

bool churns(const AllocationSiteBlock& site) {
  const MemoryTotals& totals = site.totals;
  return site.pooled == 0 && site.stack != 0 && totals.allocations >= min_allocations &&
         totals.peak <= totals.allocations / 4 && site.repeats >= totals.allocations / 2;
}

uint64_t waiting_time(const SiteBlock& site) {
  return site.cause == Cause::behind_launches ? site.total_ns : site.wait_ns;
}

// Sites that were in use at the same time are taken to be one loop. A loop whose frees mostly wait
// is left out: it is a hidden wait, which has the same fix.
std::vector<Ref> churning_sites(const Capture& capture) {
  std::map<Ref, std::pair<uint64_t, uint64_t>> own_and_waiting;
  for (const auto& [ref, site] : capture.sites.calls) {
    own_and_waiting[site.subject].first += own_time(site);
    own_and_waiting[site.subject].second += waiting_time(site);
  }
  std::multimap<uint64_t, Ref> by_start;
  for (const auto& [ref, site] : capture.sites.allocations) {
    if (churns(site.block)) by_start.emplace(site.block.series.origin_ns, ref);
  }
  std::vector<Ref> sites;
  for (auto next = by_start.begin(); next != by_start.end();) {
    const size_t before = sites.size();
    uint64_t own_ns = 0, waiting_ns = 0;
    for (uint64_t until_ns = next->first; next != by_start.end() && next->first <= until_ns;
         ++next) {
      until_ns = std::max(until_ns, capture.sites.allocations.at(next->second).block.last_ns);
      own_ns += own_and_waiting[next->second].first;
      waiting_ns += own_and_waiting[next->second].second;
      sites.push_back(next->second);
    }
    if (waiting_ns > own_ns) sites.resize(before);
  }
  return sites;
}

// Each new managed buffer is faulted in, although nothing has to move.
void add_first_touches(Detection& finding, const Inquiry& inquiry, const std::set<Ref>& sites) {
  const Facts& facts = inquiry.facts;
  std::set<const Location*> lines;
  for (const Ref ref : sites) {
    lines.insert(&facts.locator.at(facts.capture.sites.allocations.at(ref).block.stack));
  }
  Tally<Ref> fault_ns;
  for (const PagingRow& row : paging_rows_over_all_gpus(facts)) {
    const PagingFigures& moved = row.figures;
    if (facts.capture.part || !lines.contains(row.location) || moved.turns > 0) continue;
    finding.claims.paging.insert(row.location);
    for (const auto& [work, figures] : row.by_work) fault_ns[work] += figures.fault_ns;
  }
  const uint64_t all_ns = add_faults(finding, inquiry, fault_ns);
  if (all_ns == 0) return;
  finding.time_ns += all_ns;
  finding.add_figures({{"fault_ns", all_ns}});
}

std::optional<Detection> churn_of(const Inquiry& inquiry, const std::set<Ref>& sites,
                                  std::string_view library) {
  const Facts& facts = inquiry.facts;
  uint64_t waiting_ns = 0;
  const auto calls = [&](Category category) {
    return group_sites(inquiry, [&](const SiteBlock& site) -> uint64_t {
      if (facts.operation_of(site.call).category != category || !sites.contains(site.subject)) {
        return 0;
      }
      waiting_ns += waiting_time(site);
      return std::max<uint64_t>(own_time(site), 1);
    });
  };
  const SiteGroups allocations = calls(Category::allocate);
  const SiteGroups frees = calls(Category::free);
  const uint64_t time_ns = allocations.weight() + frees.weight();
  if (allocations.count() < min_allocations || frees.empty()) return std::nullopt;

  Detection finding{.id = library.empty() ? "alloc-churn" : "costly-query",
                    .measured = true,
                    .time_ns = time_ns,
                    .min_share = pattern_share,
                    .other_culprit = library,
                    .needs_gain = true};
  // Python's frameworks cache their memory, so the line to change is the one that makes them free
  // it.
  const bool by_free = frees.front().location->python && library.empty();
  set_sites(finding, facts, by_free ? frees : allocations);
  const SiteGroups& others = by_free ? allocations : frees;
  relate(finding, facts, by_free ? "allocated" : "freed", others);
  finding.category = by_free ? Category::free : Category::allocate;
  finding.other_call = facts.operation_of(others.front().call).name;
  finding.device = allocations.device();
  claim_calls(finding, others);
  if (!library.empty()) finding.claims.library_setups = {library};

  uint64_t freed = 0;
  uint64_t lives_ns = 0;
  for (const Ref ref : sites) {
    const AllocationSiteBlock& site = facts.capture.sites.allocations.at(ref).block;
    freed += minus(site.totals.allocations, site.totals.live);
    lives_ns += site.lives_ns;
  }
  finding.figures = {{"buffers", allocations.count()},
                     {"mean_bytes", allocations.bytes() / allocations.count()},
                     {"mean_life_ns", lives_ns / std::max<uint64_t>(freed, 1)},
                     {"waiting_ns", waiting_ns},
                     {"in_calls_ns", time_ns}};
  finding.fix = running_ahead(facts, finding.claims.calls);
  finding.fix.removes = in_calls(facts, finding.claims.calls);
  add_first_touches(finding, inquiry, sites);
  return finding;
}

}  // namespace

std::vector<Detection> find_alloc_churn(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  constexpr size_t max_findings = 8;
  std::map<std::string_view, std::set<Ref>> by_library;
  for (const Ref ref : churning_sites(facts.capture)) {
    const Ref stack = facts.capture.sites.allocations.at(ref).block.stack;
    by_library[facts.locator.at(stack).library].insert(ref);
  }
  std::vector<Detection> findings;
  size_t tried = 0;
  for (const auto& [library, sites] : by_library) {
    if (++tried > max_findings) break;
    if (auto finding = churn_of(inquiry, sites, library)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace cutrace
