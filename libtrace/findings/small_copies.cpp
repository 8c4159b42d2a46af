// `small-copies`: many small copies, where one would do.
#include "analysis/copies.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_copies = 100;

// What a copy takes beside its bytes. One whose bytes take less than that is small.
constexpr double copy_overhead_ns = 5000;

}  // namespace

std::vector<Detection> find_small_copies(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  Tally<Ref> weights;
  std::set<const Location*> lines;
  uint64_t count = 0, bytes = 0;
  double joined_ns = 0;
  for (const CopyLine& line : copy_lines(facts, inquiry.device)) {
    const double moving_ns = static_cast<double>(line.bytes) / line.best_rate;
    if (line.count < min_copies || line.in_a_row < line.count / 2 ||
        moving_ns > copy_overhead_ns * static_cast<double>(line.count)) {
      continue;
    }
    for (const auto& [site, copies] : line.sites) weights[site] = copies;
    lines.insert(line.location);
    count += line.count;
    bytes += line.bytes;
    joined_ns += moving_ns;
  }
  const SiteGroups groups = group_sites(inquiry, weights);
  if (groups.empty()) return {};

  // A framework's work and its sync for each copy go too, but not a kernel on the same line.
  const auto is_here = [&facts, lines](const Moment& moment) {
    return lines.contains(&facts.locator.at(moment.stack));
  };
  const Selector moves = [&facts, is_here](const Moment& moment) {
    return moment.spent == Spent::busy && facts.capture.work(moment.work).kind == WorkKind::copy &&
           is_here(moment);
  };
  const Selector submits = [is_here](const Moment& moment) {
    return moment.spent != Spent::busy && moment.spent != Spent::launching && is_here(moment) &&
           (!moment.is_on_host() || moment.is_brief);
  };
  Detection finding{.id = "small-copies",
                    .measured = true,
                    .time_kind = TimeKind::launch_gaps,
                    .min_share = large_share,
                    .device = if_known(inquiry.device),
                    .needs_gain = true};
  set_sites(finding, facts, groups);
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (facts.operation_of(site.call).category == Category::sync && site.cause == Cause::none &&
        lines.contains(&facts.locator.at(site.stack))) {
      finding.claims.calls.insert(&site);
    }
  }
  const uint64_t moving_ns = inquiry.replays.time_in(moves, inquiry.device);
  const uint64_t least_ns = facts.in_whole_run(static_cast<uint64_t>(joined_ns));
  finding.time_ns = std::max(inquiry.replays.time_in(submits, inquiry.device), moving_ns);
  if (finding.time_ns == 0) return {};
  finding.fix = {.removes = either(submits, part_of(inquiry, moves, minus(moving_ns, least_ns))),
                 .joins_work = true};
  finding.figures = {{"copies", facts.in_whole_run(count)},
                     {"mean_bytes", bytes / count},
                     {"rate_gb_per_s", static_cast<double>(facts.in_whole_run(bytes)) /
                                           static_cast<double>(finding.time_ns)},
                     {"link_gb_per_s", static_cast<double>(bytes) / std::max(joined_ns, 1.0)}};
  return {finding};
}

}  // namespace cutrace
