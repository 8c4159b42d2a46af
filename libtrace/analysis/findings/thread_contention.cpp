// `thread-contention`: one thread's calls are slow while another is inside the driver.
#include "analysis/findings/finders.hpp"
#include "analysis/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_samples = 10;
constexpr size_t max_open_calls = 64;

// Calls are told apart by whether they began during another thread's. Whether they overlapped one
// at all would not do, since a slow call is the more likely to.
struct Samples {
  uint64_t alone = 0, alone_ns = 0;
  std::vector<std::pair<const TimedCall*, const TimedCall*>> beside;  // with the other thread's

  uint64_t usual_ns() const { return alone_ns / std::max<uint64_t>(alone, 1); }

  uint64_t beside_ns() const {
    uint64_t sum = 0;
    for (const auto& [call, other] : beside) sum += call->duration_ns;
    return sum;
  }

  uint64_t extra_ns() const {
    const auto slow = std::count_if(beside.begin(), beside.end(), [&](const auto& pair) {
      return pair.first->duration_ns >= 2 * usual_ns();
    });
    const uint64_t expected_ns = usual_ns() * beside.size();
    const bool clear = alone >= min_samples && static_cast<uint64_t>(slow) >= min_samples &&
                       beside_ns() >= 2 * expected_ns;
    return clear ? beside_ns() - expected_ns : 0;
  }
};

std::map<const Operation*, Samples> sample(const Analysis& analysis) {
  // Calls that another finding has accounted for, or that were slow for a reason of their own.
  std::vector<Ref> set_aside;
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    if (analysis.is_explained(site) || site.cause == Cause::startup ||
        site.cause == Cause::first_launch) {
      set_aside.push_back(ref);
    }
  }
  const auto is_set_aside = [&](const TimedCall& call) {
    return std::binary_search(set_aside.begin(), set_aside.end(), call.site());
  };
  std::map<const Operation*, Samples> samples;
  std::vector<const TimedCall*> open;
  for (const TimedCall& call : analysis.timeline->calls) {
    const Operation& operation = analysis.operation_of(call.call);
    if (operation.category == Category::sync) continue;  // which waits with no lock held
    std::erase_if(open, [&](const TimedCall* other) {
      return other->end_ns() <= call.start_ns || other->tid == call.tid;
    });
    // Only calls whose cost hardly depends on their arguments can be compared.
    if (call.wait_scope() == WaitScope::never && operation.category != Category::allocate &&
        !is_set_aside(call)) {
      Samples& own = samples[&operation];
      if (open.empty()) {
        ++own.alone;
        own.alone_ns += call.duration_ns;
      } else if (!is_set_aside(*open.front())) {
        own.beside.emplace_back(&call, open.front());
      }
    }
    if (open.size() < max_open_calls) open.push_back(&call);
  }
  return samples;
}

}  // namespace

std::vector<Finding> find_thread_contention(const Analysis& analysis) {
  if (analysis.timeline == nullptr || analysis.has_finding("queue-full")) return {};
  const std::map<const Operation*, Samples> samples = sample(analysis);
  Tally<const Operation*> extra_ns;
  for (const auto& [operation, own] : samples) extra_ns[operation] = own.extra_ns();
  const Operation* victim = extra_ns.top();
  if (victim == nullptr || extra_ns[victim] == 0) return {};

  const Samples& own = samples.at(victim);
  Tally<const Operation*> others;
  for (const auto& [call, other] : own.beside) {
    others[&analysis.operation_of(other->call)] += call->duration_ns;
  }
  const Operation* culprit = others.top();
  Tally<Ref> sites, other_sites;
  for (const auto& [call, other] : own.beside) {
    sites[call->site()] += call->duration_ns;
    if (&analysis.operation_of(other->call) == culprit)
      other_sites[other->site()] += call->duration_ns;
  }
  Finding finding{.id = "thread-contention",
                  .call = victim->name,
                  .time_ns = extra_ns[victim],
                  .min_share = large_share,
                  .other_culprit = culprit->name,
                  .from_events = true};
  const SiteGroups groups = group_sites(analysis, sites);
  if (!groups.empty()) set_sites(finding, analysis, groups);
  relate(finding, analysis, "other thread", group_sites(analysis, other_sites));
  finding.summary = printable(victim->name) + " took " + analysis.time(own.usual_ns()) +
                    " alone, but " + analysis.time(own.beside_ns() / own.beside.size()) +
                    " in the " + counted(own.beside.size(), "call", "calls") +
                    " that began while another thread was in " + printable(culprit->name) +
                    (others.size() > 1 ? " or another call: " : ": ") +
                    analysis.time(finding.time_ns) + " more in all.";
  finding.advice =
      culprit == victim
          ? "Threads share the driver's locks. Submit from fewer threads, or in graphs."
          : "Threads share the driver's locks. Make that call before or after the busy part.";
  return {finding};
}

}  // namespace cutrace
