// A part's calls and sites. Waits are judged again, by the collector's rules.
#include <unordered_map>
#include <utility>

#include "analysis/event_waits.hpp"
#include "analysis/operations.hpp"
#include "calls/error_names.hpp"
#include "tools/narrow/narrow.hpp"

namespace cutrace {
namespace {

// `amount` times `part` over `whole`, and no more than `amount`.
uint64_t prorated(uint64_t amount, uint64_t part, uint64_t whole) {
  if (part >= whole) return amount;
  return static_cast<uint64_t>(static_cast<__uint128_t>(amount) * part / whole);
}

template <typename Entry>
void keep_if_slow(std::vector<Entry>& kept, const Entry& entry) {
  if (kept.size() == kept_slow_calls && entry.duration_ns <= kept.back().duration_ns) return;
  kept.insert(
      std::ranges::upper_bound(kept, entry.duration_ns, std::greater(), &Entry::duration_ns),
      entry);
  kept.resize(std::min(kept.size(), kept_slow_calls));
}

template <typename Entry>
const Entry* kept_entry(const std::vector<Entry>& kept, const CallEvent& call) {
  const auto found = std::ranges::find_if(kept, [&](const Entry& entry) {
    return entry.start_ns == call.start_ns && entry.correlation == call.correlation;
  });
  return found != kept.end() ? &*found : nullptr;
}

// An event does not say what stalled its call. The capture knows that of the slowest calls, and of
// each site in all. Of the rest, loading goes to the site's first call, and the others go by time.
class StallShares {
 public:
  StallShares(const Capture& capture, const Timeline& whole) : capture_(capture) {
    for (const auto& [ref, site] : capture.sites.calls) {
      if (site.stalls.total_ns() > 0) rest_[ref] = {site.stalls, site.total_ns, site.count};
    }
    for (const TimedCall& call : whole.calls) {
      const auto found = rest_.find(call.site);
      if (found == rest_.end()) continue;
      Rest& rest = found->second;
      rest.first_ns = std::min(rest.first_ns, call.start_ns);
      rest.unseen = minus(rest.unseen, 1);
      const Stalls* known = known_of(call);
      if (known == nullptr) continue;
      Stalls& left = rest.stalls;
      left = {minus(left.load_ns, known->load_ns), minus(left.jit_ns, known->jit_ns),
              minus(left.queue_ns, known->queue_ns), minus(left.tracer_ns, known->tracer_ns)};
      rest.total_ns = minus(rest.total_ns, call.duration_ns);
    }
  }

  Stalls of(const CallEvent& call) const {
    if (const Stalls* known = known_of(call)) return *known;
    const auto found = rest_.find(call.site);
    if (found == rest_.end()) return {};
    const auto& [stalls, total_ns, unseen, first_ns] = found->second;
    const uint64_t first_use_ns = unseen == 0 && call.start_ns == first_ns ? call.duration_ns : 0;
    return {std::min(stalls.load_ns, first_use_ns), std::min(stalls.jit_ns, first_use_ns),
            prorated(stalls.queue_ns, call.duration_ns, total_ns),
            prorated(stalls.tracer_ns, call.duration_ns, total_ns)};
  }

 private:
  struct Rest {
    Stalls stalls{};
    uint64_t total_ns = 0, unseen = 0, first_ns = UINT64_MAX;
  };

  const Stalls* known_of(const CallEvent& call) const {
    const auto all = capture_.calls.find(call.call);
    if (all == capture_.calls.end()) return nullptr;
    const KeptWait* kept = kept_entry(all->second.figures.slowest_waits, call);
    return kept != nullptr ? &kept->stalls : nullptr;
  }

  const Capture& capture_;
  std::unordered_map<Ref, Rest> rest_;  // by site
};

// It leaves the capture as it is until `finish`.
class CallCounter {
 public:
  CallCounter(Capture& capture, RunPart& part, const Timeline& whole)
      : capture_(capture), part_(part), stalls_(capture, whole), waits_(whole) {
    for (const MemoryChange& change : whole.memory) bytes_[change.began_ns] = change.bytes;
    for (const auto& [ref, site] : capture.sites.calls) {
      if (site.cause == Cause::readback) readbacks_[{site.call, site.stack, site.range}] = ref;
    }
  }

  void add(TimedCall call) {
    call.site = site_of(call);
    const auto known = capture_.calls.find(call.call);
    if (known == capture_.calls.end()) return;
    CallFigures& figures = calls_[call.call];
    add_time(figures, known->second.figures, call);
    if (call.result() != 0) add_error(figures, known->second.figures, call.result());
    SiteSums* site = capture_.sites.calls.contains(call.site) ? &sites_[call.site] : nullptr;
    if (site != nullptr) {
      ++site->count;
      site->total_ns += call.duration_ns;
    }
    // A sync's waiting is kept for the call alone.
    if (call.correlation != 0) add_wait(figures, is_sync(call.scope) ? nullptr : site, call);
  }

  void finish() {
    uint64_t calls_before = 0, calls = 0, startup_ns = 0;
    for (auto& [id, call] : capture_.calls) {
      calls_before += call.figures.count;
      call.figures = std::move(calls_[id]);
      calls += call.figures.count;
      startup_ns += call.figures.startup_ns;
    }
    capture_.recording_ns = prorated(capture_.recording_ns, calls, calls_before);
    capture_.header.tracer_startup_ns = std::min(capture_.header.tracer_startup_ns, startup_ns);
    // A site with no call stays, since work in the part may have been launched before it.
    for (auto& [ref, site] : capture_.sites.calls) replace(site, sites_[ref]);
  }

 private:
  struct SiteSums {
    uint64_t count = 0, total_ns = 0, wait_ns = 0, blocked_wait_ns = 0;
    Stalls stalls{};
    std::map<Ref, uint64_t> culprits{};
  };

  // A sync's event names no site. The one after a queued readback has that copy's stack.
  Ref site_of(const TimedCall& call) {
    const SiteBlock* own = find_in(capture_.sites.calls, call.site);
    if (own != nullptr && own->cause == Cause::queued_readback) queued_[call.tid] = own;
    if (!is_sync(call.scope)) return call.site;
    const SiteBlock* copy = std::exchange(queued_[call.tid], nullptr);
    if (copy == nullptr || own != nullptr) return call.site;
    const auto found = readbacks_.find({call.call, copy->stack, copy->range});
    return found != readbacks_.end() ? found->second : 0;
  }

  void add_time(CallFigures& figures, const CallFigures& before, const TimedCall& call) {
    const uint64_t duration_ns = call.duration_ns;
    ++figures.count;
    figures.total_ns += duration_ns;
    figures.min_ns = std::min(figures.min_ns, duration_ns);
    figures.max_ns = std::max(figures.max_ns, duration_ns);
    figures.total_squares += static_cast<double>(duration_ns) * static_cast<double>(duration_ns);
    figures.histogram.record(duration_ns);
    KeptCall slow{{call.start_ns, duration_ns, 0, 0, call.tid, call.correlation}, call.site};
    if (const auto sized = bytes_.find(call.start_ns); sized != bytes_.end()) {
      slow.bytes = sized->second;
    }
    // Start-up puts a call among the slowest.
    if (const KeptCall* kept = kept_entry(before.slowest, call)) slow = *kept;
    figures.startup_ns += slow.startup_ns;
    keep_if_slow(figures.slowest, slow);
  }

  // An event has the error's code, and the totals have only names.
  void add_error(CallFigures& figures, const CallFigures& before, int code) {
    if (before.errors == 0 || !is_error(code)) return;
    ++figures.errors;
    ++figures.errors_by_name[before.errors_by_name.size() == 1
                                 ? before.errors_by_name.begin()->first
                                 : *part_.texts.insert("error " + std::to_string(code)).first];
  }

  void add_wait(CallFigures& figures, SiteSums* site, const TimedCall& call) {
    const Stalls stalls = stalls_.of(call);
    if (!can_have_waited(call) && stalls.total_ns() == 0) return;
    const bool mostly_loaded =
        stalls.loading_ns() > 0 && stalls.loading_ns() >= call.duration_ns / 2;
    const Wait wait = mostly_loaded ? Wait{} : waits_.blame_of(call);
    const Blame top = wait.blame.empty() ? Blame{} : wait.blame.front();
    figures.wait_ns += wait.wait_ns;
    figures.stalls += stalls;
    keep_if_slow(figures.slowest_waits, KeptWait{{call.start_ns, call.duration_ns, wait.wait_ns,
                                                  top.time_ns, top.work, call.correlation},
                                                 stalls});
    if (site != nullptr) {
      site->wait_ns += wait.wait_ns;
      site->stalls += stalls;
    }
    if (wait.wait_ns == 0 || 2 * wait.wait_ns < call.duration_ns) return;
    ++figures.blocked_calls;
    figures.blocked_total_ns += call.duration_ns;
    figures.blocked_wait_ns += wait.wait_ns;
    for (const Blame& blame : wait.blame) {
      figures.culprits[blame.work].time_ns += blame.time_ns;
      ++figures.culprits[blame.work].calls;
    }
    if (site == nullptr) return;
    site->blocked_wait_ns += wait.wait_ns;
    site->culprits[top.work] += top.time_ns;
  }

  static void replace(SiteBlock& site, const SiteSums& sums) {
    site.bytes = prorated(site.bytes, sums.count, site.count);
    site.queue_calls = static_cast<uint32_t>(prorated(site.queue_calls, sums.count, site.count));
    site.count = sums.count;
    site.total_ns = sums.total_ns;
    site.wait_ns = sums.wait_ns;
    site.blocked_wait_ns = sums.blocked_wait_ns;
    site.stalls = sums.stalls;
    const auto most =
        std::ranges::max_element(sums.culprits, {}, [](auto& of) { return of.second; });
    site.culprit = most != sums.culprits.end() ? most->first : 0;
  }

  Capture& capture_;
  RunPart& part_;
  StallShares stalls_;
  EventWaits waits_;
  std::unordered_map<uint64_t, uint64_t> bytes_;  // allocated or freed, by the call's start
  std::map<std::tuple<CallId, StackRef, Ref>, Ref> readbacks_;
  std::unordered_map<uint32_t, const SiteBlock*> queued_;  // by thread
  std::map<CallId, CallFigures> calls_;
  std::unordered_map<Ref, SiteSums> sites_;
};

}  // namespace

void recount_calls(Capture& capture, RunPart& part, const Timeline& whole, const Timeline& events) {
  CallCounter counter(capture, part, whole);
  for (const TimedCall& call : events.calls) counter.add(call);
  counter.finish();
}

}  // namespace cutrace
