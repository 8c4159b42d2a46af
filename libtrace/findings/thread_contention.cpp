// `thread-contention`: one thread's calls are slow while another is inside the driver.
#include "budget/inputs.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_samples = 10;
constexpr size_t max_open_calls = 64;

// A call can cost more on one GPU than on another, so only calls for the same one are compared.
using Comparable = std::pair<const Operation*, DeviceId>;

struct Samples {
  uint64_t alone = 0, alone_ns = 0;
  uint64_t beside = 0, beside_ns = 0;

  // The rest are of the calls beside another, and are gathered only for a suspect.
  uint64_t slow = 0;
  Tally<Ref> sites;
  Tally<const Operation*> others;
  std::map<const Operation*, Tally<Ref>> other_sites;

  uint64_t usual_ns() const { return alone_ns / std::max<uint64_t>(alone, 1); }

  bool is_suspect() const {
    return alone >= min_samples && beside >= min_samples && beside_ns >= 2 * usual_ns() * beside;
  }

  uint64_t extra_ns() const { return slow >= min_samples ? beside_ns - usual_ns() * beside : 0; }
};

// The sites of calls that are claimed already, or that were slow for a reason of
// their own. In order.
std::vector<Ref> sites_set_aside(const Inquiry& inquiry) {
  std::vector<Ref> set_aside;
  for (const auto& [ref, site] : inquiry.facts.capture.sites.calls) {
    if (inquiry.taken.has(site) || site.cause == Cause::startup ||
        site.cause == Cause::first_launch) {
      set_aside.push_back(ref);
    }
  }
  return set_aside;
}

// Visits each call that can be compared, with the other thread's call that it began during, or
// null. Whether it overlapped one at all would not do, since a slow call is the more likely to.
template <typename Visit>
void each_sample(const Facts& facts, const std::vector<Ref>& set_aside, Visit visit) {
  const auto is_set_aside = [&](const TimedCall& call) {
    return std::binary_search(set_aside.begin(), set_aside.end(), call.site);
  };
  std::vector<const TimedCall*> open;
  for (const TimedCall& call : facts.timeline->calls) {
    const Operation& operation = facts.operation_of(call.call);
    if (operation.category == Category::sync) continue;  // which waits with no lock held
    std::erase_if(open, [&](const TimedCall* other) {
      return other->end_ns() <= call.start_ns || other->tid == call.tid;
    });
    // Only calls whose cost hardly depends on their arguments can be compared.
    if (call.scope == WaitScope::never && operation.category != Category::allocate &&
        !is_set_aside(call)) {
      const TimedCall* other = open.empty() ? nullptr : open.front();
      if (other == nullptr || !is_set_aside(*other)) {
        visit(Comparable{&operation, facts.gpu_of(call.device)}, call, other);
      }
    }
    if (open.size() < max_open_calls) open.push_back(&call);
  }
}

// In two passes, since a list of the samples could be as large as the capture.
std::map<Comparable, Samples> sample(const Facts& facts, const std::vector<Ref>& set_aside) {
  std::map<Comparable, Samples> samples;
  each_sample(facts, set_aside,
              [&](const Comparable& kind, const TimedCall& call, const TimedCall* other) {
                Samples& own = samples[kind];
                ++(other != nullptr ? own.beside : own.alone);
                (other != nullptr ? own.beside_ns : own.alone_ns) += call.duration_ns;
              });
  std::erase_if(samples, [](const auto& entry) { return !entry.second.is_suspect(); });
  if (samples.empty()) return samples;
  each_sample(facts, set_aside,
              [&](const Comparable& kind, const TimedCall& call, const TimedCall* other) {
                const auto suspect = samples.find(kind);
                if (other == nullptr || suspect == samples.end()) return;
                Samples& own = suspect->second;
                const Operation* holder = &facts.operation_of(other->call);
                if (call.duration_ns >= 2 * own.usual_ns()) ++own.slow;
                own.sites[call.site] += call.duration_ns;
                own.others[holder] += call.duration_ns;
                own.other_sites[holder][other->site] += call.duration_ns;
              });
  return samples;
}

// The victim's slow calls that began while another thread was in the culprit.
EventLister contended_calls(const Comparable& victim, const Operation* culprit, uint64_t usual_ns,
                            const std::vector<Ref>& set_aside) {
  return [=](const EventSearch& search) {
    each_sample(search.facts, set_aside,
                [&](const Comparable& kind, const TimedCall& call, const TimedCall* other) {
                  if (kind == victim && other != nullptr &&
                      &search.facts.operation_of(other->call) == culprit &&
                      call.duration_ns >= 2 * usual_ns) {
                    search.offer({&call, call.duration_ns});
                  }
                });
  };
}

}  // namespace

std::vector<Detection> find_thread_contention(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (facts.timeline == nullptr) return {};
  const std::vector<Ref> set_aside = sites_set_aside(inquiry);
  const std::map<Comparable, Samples> samples = sample(facts, set_aside);
  Tally<Comparable> extra_ns;
  for (const auto& [kind, own] : samples) extra_ns[kind] = own.extra_ns();
  const Comparable victim = extra_ns.top();
  if (extra_ns[victim] == 0) return {};

  const Samples& own = samples.at(victim);
  const Operation* culprit = own.others.top();
  Detection finding{.id = "thread-contention",
                    .call = victim.first->name,
                    .time_ns = extra_ns[victim],
                    .time_kind = TimeKind::held_in_driver,
                    .min_share = large_share,
                    .other_culprit = culprit->name,
                    .device = if_known(victim.second),
                    .from_events = true,
                    .needs_gain = true};
  const SiteGroups groups = group_sites(inquiry, own.sites);
  if (!groups.empty()) set_sites(finding, facts, groups);
  finding.evidence.events = contended_calls(victim, culprit, own.usual_ns(), set_aside);
  relate(finding, facts, "other thread", group_sites(inquiry, own.other_sites.at(culprit)));
  finding.figures = {{"mean_alone_ns", own.usual_ns()},
                     {"mean_beside_ns", own.beside_ns / own.beside},
                     {"calls_beside", own.beside},
                     {"culprits", uint64_t{own.others.size()}}};
  finding.claims.times = {{TimeKind::launch_gaps, no_device}};
  const Spent spent = spent_in(victim.first->category);
  finding.fix = {part_of(inquiry, spent_on(spent), facts.in_whole_run(finding.time_ns))};
  return {finding};
}

}  // namespace cutrace
