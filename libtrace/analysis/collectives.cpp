#include "analysis/collectives.hpp"

#include <unordered_map>

namespace cutrace {
namespace {

std::set<Ref> collective_kernels(const Capture& capture) {
  std::set<Ref> kernels;
  for (const auto& [ref, work] : capture.works) {
    if (work.kind == WorkKind::kernel && is_collective(work.name)) kernels.insert(ref);
  }
  return kernels;
}

uint64_t end_of_warm_up(const Facts& facts) {
  return facts.budget ? facts.budget->from_ns + facts.budget->warm_up_ns : 0;
}

// When each GPU ran kernels other than NCCL's.
class ComputeTime {
 public:
  ComputeTime(const Timeline& timeline, const std::set<Ref>& collectives) {
    for (const GpuEvent& work : timeline.gpu) {
      if (work.kind > WorkKind::graph || collectives.contains(work.work)) continue;
      std::vector<Stretch>& stretches = by_device_[work.device];
      if (stretches.empty() || work.start_ns > stretches.back().to_ns) {
        stretches.push_back({work.start_ns, work.end_ns, until(work.device, work.start_ns)});
      }
      stretches.back().to_ns = std::max(stretches.back().to_ns, work.end_ns);
    }
  }

  uint64_t within(DeviceId device, uint64_t from_ns, uint64_t to_ns) const {
    return minus(until(device, to_ns), until(device, from_ns));
  }

 private:
  struct Stretch {
    uint64_t from_ns, to_ns, before_ns;
  };

  uint64_t until(DeviceId device, uint64_t time_ns) const {
    const std::vector<Stretch>& stretches = by_device_[device];
    const auto next = std::ranges::upper_bound(stretches, time_ns, {}, &Stretch::from_ns);
    if (next == stretches.begin()) return 0;
    const Stretch& last = *(next - 1);
    return last.before_ns + std::min(time_ns, last.to_ns) - last.from_ns;
  }

  std::array<std::vector<Stretch>, no_device + 1> by_device_;
};

// By the start of the call that launched each.
std::unordered_map<uint64_t, CollectiveRun> timed_launches(const Facts& facts) {
  const Timeline& timeline = *facts.timeline;
  const std::set<Ref> kernels = collective_kernels(facts.capture);
  std::unordered_map<uint64_t, CollectiveRun> runs;
  const ComputeTime compute(timeline, kernels);
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    const TimedCall* call = timeline.submitter(i);
    if (call == nullptr || !kernels.contains(work.work)) continue;
    const uint64_t ran_ns = work.end_ns - work.start_ns;
    runs[call->start_ns] = {nullptr, ran_ns,
                            minus(ran_ns, compute.within(work.device, work.start_ns, work.end_ns))};
  }
  if (timeline.all<ProbeEvent>().empty()) return runs;
  double hidden_ns = 0, all_ns = 1;
  for (const Communication& gpu : communication_in(facts)) {
    hidden_ns += static_cast<double>(gpu.hidden_ns);
    all_ns += static_cast<double>(gpu.hidden_ns) + static_cast<double>(gpu.exposed_ns);
  }
  for (const ProbeEvent& timed : timeline.all<ProbeEvent>()) {
    const double exposed_ns = static_cast<double>(timed.ran_ns) * (1 - hidden_ns / all_ns);
    runs[timed.start_ns] = {nullptr, timed.ran_ns, static_cast<uint64_t>(exposed_ns)};
  }
  return runs;
}

}  // namespace

std::string_view name_of(Collective kind) {
  constexpr std::string_view names[] = {"collective", "all-reduce", "all-gather", "reduce-scatter",
                                        "broadcast",  "reduce",     "all-to-all", "gather",
                                        "scatter",    "send",       "receive"};
  return names[kind <= Collective::receive ? static_cast<size_t>(kind) : 0];
}

std::vector<Communication> communication_in(const Facts& facts) {
  const std::set<Ref> kernels = collective_kernels(facts.capture);
  if (kernels.empty() || facts.worked == nullptr) return {};
  const ComputeTime compute(*facts.worked, kernels);
  const auto works = starting_in(facts.worked->gpu, end_of_warm_up(facts), UINT64_MAX);
  std::map<DeviceId, std::pair<Communication, uint64_t>> gpus;  // each with how far it is counted
  uint64_t last_ns = 0;
  for (const GpuEvent& work : works) {
    last_ns = std::max(last_ns, work.end_ns);
    if (!kernels.contains(work.work)) continue;
    auto& [gpu, counted_ns] = gpus[work.device];
    const uint64_t from_ns = std::clamp(counted_ns, work.start_ns, work.end_ns);
    const uint64_t hidden_ns = compute.within(work.device, from_ns, work.end_ns);
    gpu.hidden_ns += hidden_ns;
    gpu.exposed_ns += minus(work.end_ns - from_ns, hidden_ns);
    counted_ns = std::max(counted_ns, work.end_ns);
  }
  std::vector<Communication> all;
  all.reserve(gpus.size());
  for (const auto& [device, gpu] : gpus) {
    all.push_back(
        {device, last_ns - works.front().start_ns, gpu.first.hidden_ns, gpu.first.exposed_ns});
  }
  return all;
}

std::vector<CollectiveRun> collective_runs(const Facts& facts) {
  if (facts.timeline == nullptr || facts.timeline->all<CollectiveEvent>().empty()) return {};
  constexpr size_t calls_to_try = 64;
  const auto timed = timed_launches(facts);
  std::vector<CollectiveRun> runs;
  for (const auto& event :
       starting_in(facts.timeline->all<CollectiveEvent>(), end_of_warm_up(facts), UINT64_MAX)) {
    CollectiveRun& run = runs.emplace_back();
    const auto calls = starting_in(facts.timeline->calls, event.start_ns, event.end_ns);
    for (const TimedCall& call : calls.first(std::min(calls.size(), calls_to_try))) {
      const auto found =
          call.submits && call.tid == event.tid ? timed.find(call.start_ns) : timed.end();
      if (found != timed.end()) run = found->second;
    }
    run.event = &event;
  }
  return runs;
}

std::optional<double> CollectiveRow::rate() const {
  if (timed_ns == 0) return std::nullopt;
  return static_cast<double>(timed_bytes) / static_cast<double>(timed_ns);
}

std::optional<double> CollectiveRow::bus_rate() const {
  const std::optional<double> plain = rate();
  if (!plain || communicator->ranks == 0 || kind >= Collective::all_to_all) return std::nullopt;
  const double sent = 1 - 1.0 / communicator->ranks;
  return *plain * (kind == Collective::all_reduce ? 2 * sent : needs_all_ranks(kind) ? sent : 1);
}

std::vector<CollectiveRow> collective_rows(const Facts& facts) {
  std::map<std::pair<uint64_t, uint32_t>, const CommunicatorBlock*> communicators;
  for (const CommunicatorBlock& block : facts.capture.rows<CommunicatorBlock>()) {
    communicators[{block.id, block.rank}] = &block;
  }
  std::map<std::tuple<uint64_t, uint32_t, Collective, const Location*>, size_t> places;
  std::vector<CollectiveRow> rows;
  for (const CollectiveSiteBlock& site : facts.capture.rows<CollectiveSiteBlock>()) {
    const auto* communicator = find_in(communicators, {site.communicator, site.rank});
    if (communicator == nullptr) continue;
    const auto [place, is_new] = places.try_emplace(
        {site.communicator, site.rank, site.kind, &facts.locator.at(site.stack)}, rows.size());
    if (is_new) rows.push_back({{site.stack, site.range}, site.kind, *communicator});
    rows[place->second].count += site.count;
    rows[place->second].bytes += site.bytes;
  }
  for (const auto& [event, ran_ns, exposed_ns] : collective_runs(facts)) {
    const size_t* place = find_in(
        places, {event->communicator, event->rank, event->kind, &facts.locator.at(event->stack)});
    if (place == nullptr || !ran_ns) continue;
    rows[*place].timed += event->calls;
    rows[*place].timed_bytes += event->bytes;
    rows[*place].timed_ns += *ran_ns;
  }
  std::ranges::stable_sort(rows, std::greater(), &CollectiveRow::bytes);
  return rows;
}

}  // namespace cutrace
