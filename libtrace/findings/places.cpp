#include "findings/places.hpp"

namespace cutrace {
namespace {

constexpr size_t max_other_places = 3;

// The longest run of the work, or the call that ended the longest pause.
EventLister longest_of(const Script& script, const Shares& shares) {
  uint64_t longest_ns = 0, time_ns = 0;
  bool is_work = false;
  std::vector<double> weights;
  for (const Script::Kind& kind : script.kinds) weights.push_back(shares(kind.moment));
  const auto offer = [&](uint32_t kind, uint64_t from_ns, uint64_t to_ns) {
    if (weights[kind] == 0 || from_ns < script.steady_from_ns || to_ns - from_ns <= longest_ns)
      return;
    longest_ns = to_ns - from_ns;
    is_work = script.kinds[kind].moment.spent == Spent::busy;
    time_ns = is_work || script.kinds[kind].moment.is_in_call() ? from_ns : to_ns;
  };
  for (size_t i = 0; i < script.pieces.size(); ++i) {
    offer(script.pieces[i].kind, script.start_of(i), script.pieces[i].end_ns);
  }
  for (const Script::Work& work : script.work) offer(work.kind, work.start_ns, work.end_ns);
  if (longest_ns == 0) return {};
  return [is_work, time_ns](const EventSearch& search) {
    const auto runs = starting_in(search.timeline.gpu, time_ns, UINT64_MAX);
    const auto calls = starting_in(search.timeline.calls, time_ns, UINT64_MAX);
    if (is_work && !runs.empty()) search.offer({runs.data(), 1});
    if (!is_work && !calls.empty()) search.offer({calls.data(), 1});
  };
}

}  // namespace

Selector at_places(const Facts& facts, std::span<const PlaceTime> places,
                   const Selector& selected) {
  std::set<BudgetPlace> wanted;
  for (const PlaceTime& one : places) wanted.insert(one.place);
  return [&locator = facts.locator, wanted = std::move(wanted), selected](const Moment& moment) {
    return selected(moment) && wanted.contains(place_of(locator, moment.stack, moment.after));
  };
}

Detection finding_at(const Inquiry& inquiry, std::string_view id, std::span<const PlaceTime> places,
                     const Shares& removed) {
  const PlaceTime& first = places.front();
  const bool is_work = first.longest.spent == Spent::busy;
  Detection finding{.id = id,
                    .measured = !first.longest.has(BudgetKey::estimated),
                    .time_kind = is_work ? TimeKind::running : TimeKind::calls,
                    .min_share = large_share,
                    .culprit = is_work ? first.longest.work : 0,
                    .device = if_known(inquiry.device),
                    .site = {first.longest.stack, first.longest.range},
                    .after = first.place.is_between() ? first.longest.after : 0,
                    .fix = {removed},
                    .needs_gain = true};
  std::set<std::string_view> named{"", first.place.site->text};
  for (const PlaceTime& one : places) {
    finding.time_ns += one.time_ns;
    if (finding.related.size() < max_other_places && one.time_ns >= first.time_ns / 10 &&
        !one.place.is_between() && named.insert(one.place.site->text).second) {
      finding.related.push_back({"also", one.longest.stack});
    }
  }
  if (const Script* script = inquiry.replays.script(inquiry.device)) {
    const Selector is_first =
        at_places(inquiry.facts, places.first(1), spent_on(first.longest.spent));
    finding.evidence.events = longest_of(
        *script, [&](const Moment& moment) { return is_first(moment) ? removed(moment) : 0; });
  }
  return finding;
}

std::optional<Detection> finding_for(const Inquiry& inquiry, std::string_view id, Spent spent) {
  const std::vector<PlaceTime> places = inquiry.places(spent_on(spent));
  if (places.empty()) return std::nullopt;
  return finding_at(inquiry, id, places, spent_on(spent));
}

std::vector<Pause> pauses_with(const Inquiry& inquiry, const Selector& selected) {
  const Script* script = inquiry.replays.script(inquiry.device);
  if (script == nullptr) return {};
  std::vector<bool> is_selected, submits(script->pieces.size());
  for (const Script::Kind& kind : script->kinds) is_selected.push_back(selected(kind.moment));
  for (const Script::Work& work : script->work) submits[work.piece] = true;
  std::vector<Pause> pauses;
  Pause pause{{script->steady_from_ns, 0}};
  for (size_t i = 0; i < script->pieces.size(); ++i) {
    const Script::Piece& piece = script->pieces[i];
    if (script->start_of(i) < script->steady_from_ns) continue;
    if (const uint64_t time_ns = piece.end_ns - script->start_of(i); is_selected[piece.kind]) {
      pause.selected_ns += time_ns;
      if (time_ns > pause.longest_ns) pause.longest = script->kinds[piece.kind].moment;
      pause.longest_ns = std::max(pause.longest_ns, time_ns);
    }
    if (!submits[i] && i + 1 < script->pieces.size()) continue;
    pause.span.to_ns = piece.end_ns;
    if (pause.selected_ns > 0) pauses.push_back(pause);
    pause = {{piece.end_ns, 0}};
  }
  return pauses;
}

void beware_of_once(Detection& finding, const Inquiry& inquiry) {
  const Shares& removed = finding.fix.removes;
  uint64_t longest_ns = 0;
  for (const Pause& pause :
       pauses_with(inquiry, [&](auto& moment) { return removed(moment) > 0; })) {
    longest_ns = std::max(longest_ns, pause.selected_ns);
  }
  const std::optional<Budget>& budget = inquiry.facts.budget;
  if (!budget || !budget->steps || longest_ns / 2 > finding.time_ns / 3) {
    finding.min_share = once_share;
    finding.min_gain_ns = min_once_ns;
  }
  if (longest_ns > 0) finding.add_figures({{"longest_ns", longest_ns}});
}

}  // namespace cutrace
