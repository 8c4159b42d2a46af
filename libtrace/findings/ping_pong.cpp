// `ping-pong`: the host and a GPU, or two GPUs, take turns on a managed buffer.
#include <utility>

#include "analysis/allocations.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// Each buffer changed direction five times, and each way three times its size has moved. A small
// buffer moves many times its size in one trip, since pages are larger than it.
constexpr uint64_t min_turns = 5, min_trips = 3;

// The GPUs that one line's memory moved to or from.
struct Takers {
  std::set<DeviceId> all;
  std::set<DeviceId> from_peers;  // those that took it from other GPUs again and again
};

bool bounces_off_host(const PagingFigures& figures) {
  return std::min(figures.to_device_bytes, figures.to_host_bytes) / min_trips >=
         figures.touched_bytes;
}

std::map<const Location*, Takers> takers_of(const Facts& facts,
                                            const std::vector<PagingRow>& lines) {
  Tally<const Location*> touched_bytes;
  for (const PagingRow& line : lines) touched_bytes[line.location] = line.figures.touched_bytes;
  std::map<const Location*, Takers> takers;
  for (const PagingRow& row : paging_rows(facts)) {
    const PagingFigures& moved = row.figures;
    if ((moved.to_device_bytes | moved.to_host_bytes | moved.from_peer_bytes) == 0) continue;
    takers[row.location].all.insert(row.device);
    if (row.device != no_device &&
        moved.from_peer_bytes / min_trips >= touched_bytes[row.location]) {
      takers[row.location].from_peers.insert(row.device);
    }
  }
  return takers;
}

// The runs that fetched pages back. A first touch is not yet a turn. The totals may
// show that all later runs did.
EventLister fetching_runs(Ref kernel, bool all_later_did) {
  return [kernel, all_later_did](const EventSearch& search) {
    bool is_later = false;
    std::map<uint64_t, uint64_t> taken;  // by the host: the end of each stretch, by its address
    auto next = search.timeline.all<PagingEvent>().begin();
    for (const GpuEvent& run : search.timeline.gpu) {
      if (run.work != kernel) continue;
      if (std::exchange(is_later, true) && all_later_did) {
        search.offer({&run, run.end_ns - run.start_ns});
      }
      for (; next != search.timeline.all<PagingEvent>().end() && next->start_ns < run.start_ns;
           ++next) {
        if (next->kind != PagingEvent::to_host) continue;
        taken[next->address] = std::max(taken[next->address], next->address + next->amount);
      }
      uint64_t fetching_ns = 0;
      for (const PagingEvent& move :
           starting_in(search.timeline.all<PagingEvent>(), run.start_ns, run.end_ns)) {
        const auto after = taken.upper_bound(move.address);
        const bool is_back = move.kind == PagingEvent::to_device && after != taken.begin() &&
                             move.address < std::prev(after)->second;
        if ((is_back || move.kind == PagingEvent::from_peer) &&
            may_be_same(search.facts.gpu_of(move.device), search.facts.gpu_of(run.device))) {
          fetching_ns += move.end_ns - move.start_ns;
        }
      }
      search.offer({&run, fetching_ns, 1});
    }
  };
}

// To the sampler, the host's own faults look like its work. They are the time in which one follows
// closely on another.
Shares host_faults(const Inquiry& inquiry) {
  constexpr uint64_t max_apart_ns = 500'000;
  Shares all = [](const Moment&) { return 0; };
  for (const DeviceId device : inquiry.facts.gpus) {
    const Script* script = inquiry.replays.script(device);
    if (script == nullptr) continue;
    std::vector<TimeSpan> spans;
    for (const PagingEvent& event : inquiry.facts.timeline->all<PagingEvent>()) {
      if (event.kind != PagingEvent::cpu_fault && event.kind != PagingEvent::to_host) continue;
      if (spans.empty() || minus(event.start_ns, spans.back().to_ns) > max_apart_ns) {
        spans.push_back({event.start_ns, 0});
      }
      spans.back().to_ns = std::max(spans.back().to_ns, event.end_ns);
    }
    all = either(all, [within = shares_within(*script, spans)](const Moment& moment) {
      return moment.is_on_host() || moment.spent == Spent::unexplained ? within(moment) : 0;
    });
  }
  return all;
}

}  // namespace

std::vector<Detection> find_ping_pong(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  std::vector<PagingRow> rows = paging_rows_over_all_gpus(facts);
  std::map<const Location*, Takers> takers = takers_of(facts, rows);
  const auto bounces_between_gpus = [&](const PagingRow& row) {
    return takers[row.location].from_peers.size() > 1;
  };
  std::erase_if(rows, [&](const PagingRow& row) {
    const PagingFigures& figures = row.figures;
    return row.site == nullptr || figures.touched == 0 ||
           figures.turns / figures.touched < min_turns ||
           !(bounces_off_host(figures) || bounces_between_gpus(row));
  });
  if (rows.empty()) return {};
  const PagingRow& top = rows.front();
  const std::vector<Ref> kernels = top.kernels();
  Detection finding{.id = "ping-pong",
                    .measured = true,
                    .call = facts.capture.call_name(top.site->call),
                    .time_kind = TimeKind::paging,
                    .culprit = kernels.empty() ? 0 : kernels.front(),
                    .site = top.where()};
  std::set<DeviceId> devices;
  Tally<Ref> fault_ns;
  for (const PagingRow& row : rows) {
    for (const auto& [work, figures] : row.by_work) fault_ns[work] += figures.fault_ns;
    finding.time_ns += row.time_ns();
    finding.claims.paging.insert(row.location);
    devices.insert(takers[row.location].all.begin(), takers[row.location].all.end());
    if (&row != &top && finding.related.size() < 3)
      finding.related.push_back({"also", row.site->stack});
  }
  finding.fix = {host_faults(inquiry)};
  add_faults(finding, inquiry, fault_ns);
  if (!finding.claims.rows) finding.claims.rows = finding.fix.removes;
  finding.fix.removes = [all = finding.claims.rows](const Moment& moment) {
    return untraced_fault_share * all(moment);
  };
  if (devices.size() == 1) finding.device = if_known(*devices.begin());
  const bool all_turned =
      finding.culprit != 0 && top.by_work.at(finding.culprit).turns / top.figures.touched + 1 >=
                                  facts.capture.work(finding.culprit).count;
  finding.evidence = {.events = fetching_runs(finding.culprit, all_turned),
                      .allocations = top.site,
                      .is_paging = true};
  relate_launches(finding, inquiry);
  const PagingFigures& figures = top.figures;
  finding.figures = {
      {"touched_bytes", figures.touched_bytes},        {"turns", figures.turns},
      {"to_device_bytes", figures.to_device_bytes},    {"to_host_bytes", figures.to_host_bytes},
      {"between_gpus_bytes", figures.from_peer_bytes}, {"paging_ns", top.time_ns()}};
  if (bounces_between_gpus(top) &&
      (!bounces_off_host(figures) || figures.from_peer_bytes / 2 > figures.to_host_bytes)) {
    const std::set<DeviceId>& gpus = takers[top.location].from_peers;
    finding.add_figures({{"gpus", uint64_t{gpus.size()}},
                         {"first_gpu", uint64_t{*gpus.begin()}},
                         {"second_gpu", uint64_t{*std::next(gpus.begin())}}});
  }
  return {finding};
}

}  // namespace cutrace
