#include "tools/ranks/peer.hpp"

#include "summary/budget_words.hpp"
#include "summary/causes.hpp"

namespace cutrace {
namespace {

// A process that waits makes no calls, but its sampler goes on.
uint64_t last_sign_of_life(const Capture& capture) {
  uint64_t last_ns = std::max(capture.last_ns, capture.read_ns);
  for (const SamplerBlock& sampler : capture.rows<SamplerBlock>()) {
    last_ns = std::max(last_ns, sampler.looked_ns);
  }
  return last_ns;
}

class LineNumbers {
 public:
  LineNumbers(const Locator& locator, std::vector<std::string>& lines)
      : locator_(locator), lines_(lines) {}

  uint32_t of(StackRef stack) {
    const std::string& text = locator_.at(stack).text;
    const auto [known, is_new] = numbers_.try_emplace(text, lines_.size());
    if (is_new) lines_.push_back(text);
    return known->second;
  }

 private:
  const Locator& locator_;
  std::vector<std::string>& lines_;
  std::map<std::string_view, uint32_t> numbers_;
};

Seat seat_of(const Capture& capture, const CommunicatorBlock& block, LineNumbers& lines) {
  Seat seat;
  seat.communicator = block.id;
  seat.rank = block.rank;
  seat.called = block.called;
  seat.silent_ns = minus(block.ended_ns != 0 ? block.ended_ns : last_sign_of_life(capture),
                         block.called != 0 ? block.last_ns : capture.header.start_ns);
  seat.longest_gap_ns = block.longest_gap_ns;
  // A running process may be writing over the oldest.
  const uint64_t known = std::min<uint64_t>(block.called, CommunicatorBlock::kept - 1);
  for (uint64_t back = 0; back < known; ++back) {
    const CollectiveCall& call = block.recent[(block.called - back) % CommunicatorBlock::kept];
    seat.recent.push_back({call.bytes, call.kind, lines.of(call.stack)});
  }
  return seat;
}

// Returns when they were launched.
TimeSpan add_runs(const Facts& facts, const std::map<std::pair<uint64_t, uint32_t>, Seat*>& seats) {
  TimeSpan span{UINT64_MAX, 0};
  std::map<Seat*, std::pair<uint64_t, uint64_t>>
      counted;  // the first one's time, and those after it
  for (const auto& [event, ran_ns, exposed_ns] : collective_runs(facts)) {
    Seat* const* seat = find_in(seats, {event->communicator, event->rank});
    // Ranks come to their first from start-ups of different lengths.
    if (seat == nullptr || event->number < 2 || !needs_all_ranks(event->kind)) continue;
    if (ran_ns) (*seat)->timed.push_back({event->number, *ran_ns, exposed_ns});
    span = {std::min(span.from_ns, event->start_ns), std::max(span.to_ns, event->start_ns)};
    const auto [entry, is_first] = counted.try_emplace(*seat, event->start_ns, 0);
    auto& [first_ns, launches] = entry->second;
    (*seat)->span_ns = event->start_ns - first_ns;
    launches += is_first ? 0 : 1;
  }
  for (const auto& [seat, entry] : counted) {
    // A host can call them all long before its GPU has run them.
    uint64_t ran_ns = 0;
    for (const Seat::Timed& timed : seat->timed) ran_ns += timed.ran_ns;
    const auto launches = static_cast<double>(entry.second);
    const double mean_ns =
        static_cast<double>(ran_ns) / static_cast<double>(std::max<size_t>(seat->timed.size(), 1));
    const double span_ns = std::max({static_cast<double>(seat->span_ns), launches * mean_ns, 1.0});
    seat->span_ns = static_cast<uint64_t>(std::min(span_ns, 1e18));
    seat->launches_per_ns = launches / span_ns;
  }
  return span;
}

// What came before the first or after the last, such as a hang, made no rank late. Leaving it out
// takes a pass over the events, which is spared where the run's own budget will do.
bool has_much_outside(const Facts& facts, TimeSpan collectives) {
  const Budget& whole = *facts.budget;
  if (facts.capture.part && facts.capture.part->spans.size() > 1) return false;
  const uint64_t after_ns = minus(whole.until_ns, collectives.to_ns);
  const uint64_t outside_ns = minus(whole.steady_ns(), collectives.to_ns - collectives.from_ns);
  // Where earlier events are gone, the first that is left is not the run's first.
  return !whole.steps || (facts.event_share() < 1 ? after_ns : outside_ns) > whole.steady_ns() / 50;
}

void add_causes(const Capture& capture, const DeviceBudget& device, Peer& peer) {
  constexpr size_t most_lines = 16;
  const auto whole_ns = static_cast<double>(std::max<uint64_t>(device.busy_ns + device.idle_ns, 1));
  for (const std::vector<BudgetLine>* lines : {&device.busy, &device.idle}) {
    for (const BudgetLine& line : *lines) {
      if (is_collective(capture.work(line.work).name)) continue;
      const double share = static_cast<double>(line.time_ns) / whole_ns;
      peer.by_cause[static_cast<size_t>(line.spent)] += share;
      if (&line < lines->data() + most_lines) peer.by_line[{line.spent, place_text(line)}] += share;
    }
  }
}

void add_budget(const Facts& facts, TimeSpan collectives, Peer& peer) {
  const DeviceBudget* device = busiest_device(facts);
  if (device == nullptr) return;
  if (collectives.from_ns >= collectives.to_ns || !has_much_outside(facts, collectives)) {
    add_causes(facts.capture, *device, peer);
  } else {
    const Narrowing narrowing{{collectives}, true};
    const Budget between =
        budget_of(facts.capture, facts.locator, facts.whole, &narrowing).value_or(Budget{});
    for (const DeviceBudget& one : between.devices) {
      if (one.ordinal == device->ordinal) add_causes(facts.capture, one, peer);
    }
  }
  for (const Communication& gpu : communication_in(facts)) {
    const auto span_ns = static_cast<double>(std::max<uint64_t>(gpu.span_ns, 1));
    if (static_cast<double>(gpu.exposed_ns) / span_ns < peer.exposed) continue;
    peer.hidden = static_cast<double>(gpu.hidden_ns) / span_ns;
    peer.exposed = static_cast<double>(gpu.exposed_ns) / span_ns;
  }
}

const SampleEvent* last_sample(const Timeline& timeline, uint32_t tid) {
  const auto& samples = timeline.all<SampleEvent>();
  const auto last = std::find_if(samples.rbegin(), samples.rend(),
                                 [&](const SampleEvent& sample) { return sample.thread == tid; });
  return last != samples.rend() ? &*last : nullptr;
}

// The thread that calls collectives may be autograd's, which sleeps until the main one wakes it.
void add_whereabouts(const Facts& facts, uint32_t tid, Peer& peer) {
  const Capture& capture = facts.capture;
  for (const uint32_t thread : {tid, capture.header.pid}) {
    if (const auto open = std::ranges::find(capture.open_calls, thread, &OpenCall::tid);
        open != capture.open_calls.end()) {
      peer.site.clear();
      peer.whereabouts = "inside " + printable(facts.operation_of(open->call).name);
      return;
    }
    const SampleEvent* sample =
        facts.whole != nullptr ? last_sample(*facts.whole, thread) : nullptr;
    if (sample == nullptr) continue;
    const std::string_view call = sample->system_call();
    const std::string state =
        sample->state == Spent::host_work      ? "running"
        : sample->state == Spent::gil_wait     ? "waiting for Python's lock, which is held there"
        : sample->state != Spent::host_blocked ? std::string(plain_name(sample->state))
        : sample->has(SampleEvent::parked)     ? "blocked at a lock or a queue"
        : call.empty()                         ? "blocked"
                                               : "blocked in " + std::string(call);
    peer.site = facts.locator.at(sample->stack).text;
    peer.whereabouts = (peer.site.empty() ? "" : "at " + printable(peer.site) + ", ") + state;
    if (!sample->has(SampleEvent::parked) || sample->has(SampleEvent::in_python)) return;
  }
}

}  // namespace

Peer peer_of(const Facts& facts) {
  const Capture& capture = facts.capture;
  const std::vector<CommunicatorBlock>& blocks = capture.rows<CommunicatorBlock>();
  Peer peer;
  if (blocks.empty()) return peer;
  LineNumbers lines(facts.locator, peer.lines);
  std::map<std::pair<uint64_t, uint32_t>, Seat*> seats;
  peer.seats.reserve(blocks.size());
  for (const CommunicatorBlock& block : blocks) {
    seats[{block.id, block.rank}] = &peer.seats.emplace_back(seat_of(capture, block, lines));
  }
  for (const CollectiveSiteBlock& site : capture.rows<CollectiveSiteBlock>()) {
    Seat* const* seat = find_in(seats, {site.communicator, site.rank});
    if (seat == nullptr || site.kind >= Collective::all_to_all) continue;
    (*seat)->by_line[{site.kind, lines.of(site.stack)}] += site.count;
  }
  for (const Device& device : capture.devices) {
    if (device.block.card != 0 && device.busy_ns != 0U) peer.cards.push_back(device.block.card);
  }
  add_budget(facts, add_runs(facts, seats), peer);
  if (capture.state != ProcessState::exited) {
    add_whereabouts(facts, std::ranges::max(blocks, {}, &CommunicatorBlock::last_ns).tid, peer);
  }
  return peer;
}

}  // namespace cutrace
