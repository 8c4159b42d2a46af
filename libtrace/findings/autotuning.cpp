// `autotuning`: a library searches for an algorithm again at each new shape.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {
namespace {

constexpr size_t min_searches = 3;

// A search runs candidates and times them, all inside one operator or one of NVIDIA's libraries.
bool is_in_search(const Inquiry& inquiry, const SiteBlock& site) {
  const Facts& facts = inquiry.facts;
  if (inquiry.traits.of(site.stack).tunes) return true;
  if (facts.operation_of(site.call).key() != "cudaEventSynchronize") return false;
  return facts.locator.at(site.stack).library.starts_with("libcudnn") ||
         facts.locator.operator_at(site.stack).name.find("conv") != std::string::npos;
}

// A search lasts from the work that the program submitted before it to the work that follows it.
// PyTorch's has no frames to tell its trials by, but they are all of its own operator.
std::vector<TimeSpan> searches_in(const Inquiry& inquiry, const Script& script,
                                  const std::set<StackRef>& searching) {
  const Locator& locator = inquiry.facts.locator;
  std::set<std::string> operators;
  bool has_frames = true;
  for (const StackRef stack : searching) {
    has_frames &= inquiry.traits.of(stack).tunes;
    operators.insert(locator.operator_at(stack).name);
  }
  std::vector<bool> may_be_trial, submits(script.pieces.size()), interrupts(script.pieces.size());
  for (const Script::Kind& kind : script.kinds) {
    const StackRef stack = kind.moment.stack;
    may_be_trial.push_back(kind.moment.spent == Spent::busy &&
                           (has_frames ? inquiry.traits.of(stack).tunes
                                       : operators.contains(locator.operator_at(stack).name)));
  }
  for (const Script::Work& work : script.work) {
    submits[work.piece] = true;
    if (!may_be_trial[work.kind]) interrupts[work.piece] = true;
  }
  std::vector<TimeSpan> searches;
  uint64_t from_ns = script.from_ns;
  bool is_ending = false;
  for (size_t i = 0; i < script.pieces.size(); ++i) {
    const Script::Piece& piece = script.pieces[i];
    const Moment& moment = script.kinds[piece.kind].moment;
    if (interrupts[i]) from_ns = piece.end_ns;
    if (moment.spent == Spent::syncing && searching.contains(moment.stack)) {
      if (searches.empty() || searches.back().from_ns != from_ns) searches.push_back({from_ns, 0});
      is_ending = true;
    }
    is_ending &= !submits[i];
    if (is_ending) searches.back().to_ns = piece.end_ns;
  }
  // One search is what tuning costs.
  if (!searches.empty()) searches.erase(searches.begin());
  std::erase_if(searches,
                [&](const TimeSpan& span) { return span.to_ns <= script.steady_from_ns; });
  return searches;
}

}  // namespace

std::vector<Detection> find_autotuning(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const Script* script = inquiry.replays.script(inquiry.device);
  if (script == nullptr) return {};
  std::set<StackRef> searching;
  std::set<const Location*> lines;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (facts.operation_of(site.call).category == Category::sync &&
        !inquiry.traits.of(site.stack).compiles && is_in_search(inquiry, site)) {
      searching.insert(site.stack);
      lines.insert(&facts.locator.at(site.stack));
    }
  }
  if (searching.empty()) return {};
  const std::vector<TimeSpan> searches = searches_in(inquiry, *script, searching);
  if (searches.size() < min_searches) return {};

  const auto is_here = [&locator = facts.locator, lines](StackRef stack) {
    return lines.contains(&locator.at(stack));
  };
  const Shares removed = [is_here,
                          within = shares_within(*script, searches)](const Moment& moment) {
    return is_here(moment.stack) ? within(moment) : 0;
  };
  const std::vector<PlaceTime> places = inquiry.places(removed);
  if (places.empty()) return {};
  Detection finding = finding_at(inquiry, "autotuning", places, removed);
  finding.min_share = facts.budget && facts.budget->steps ? pattern_share : once_share;
  finding.time_kind = TimeKind::calls;
  finding.culprit = 0;
  finding.other_culprit = inquiry.traits.of(*searching.begin()).tunes ? triton_tuner : cudnn_tuner;
  finding.figures = {{"searches", uint64_t{searches.size()}}};
  finding.claims.loading = lines;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    const Category category = facts.operation_of(site.call).category;
    if (category != Category::launch && is_here(site.stack)) finding.claims.calls.insert(&site);
  }
  return {finding};
}

}  // namespace cutrace
