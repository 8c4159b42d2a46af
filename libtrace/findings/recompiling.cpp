// `recompiling`: a line goes on compiling or loading code after warm-up.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {
namespace {

// A library loads a few modules late, as new shapes need their kernels.
constexpr size_t min_compilations = 3, min_loads = 10, min_without_steps = 10;
constexpr uint64_t min_compilation_ns = 1'000'000;

// A compiler may try kernels out, so a compilation lasts until the program itself submits work.
bool program_ran_in(const Inquiry& inquiry, const Script& script, const TimeSpan& span,
                    bool in_python) {
  const auto next =
      std::ranges::lower_bound(script.work, span.from_ns, {}, &Script::Work::start_ns);
  for (auto work = next; work != script.work.end() && work->ready_ns <= span.to_ns; ++work) {
    const StackRef stack = script.kinds[work->kind].moment.stack;
    if (work->ready_ns >= span.from_ns && !inquiry.traits.of(stack).compiles &&
        inquiry.facts.locator.at(stack).python == in_python) {
      return true;
    }
  }
  return false;
}

struct Recurrence {
  std::vector<TimeSpan> spans;
  size_t compilations = 0;
};

Recurrence recurrence_of(const Inquiry& inquiry, const Script& script, const Selector& makes_code,
                         bool in_python) {
  Recurrence found;
  bool has_compiled = false;
  uint64_t last_from_ns = 0;
  for (const Pause& pause : pauses_with(inquiry, makes_code)) {
    const uint64_t earlier_ns = std::exchange(last_from_ns, pause.span.from_ns);
    if (found.spans.empty() ||
        program_ran_in(inquiry, script, {earlier_ns + 1, pause.span.from_ns}, in_python)) {
      found.spans.push_back(pause.span);
      has_compiled = false;
    }
    found.spans.back().to_ns = pause.span.to_ns;
    const bool compiles =
        pause.longest.spent == Spent::compiling && pause.selected_ns >= min_compilation_ns;
    if (compiles && !std::exchange(has_compiled, true)) ++found.compilations;
  }
  return found;
}

// These are of the whole run, where the events may be of its last seconds only.
size_t slow_steps_at(const Budget& budget, const BudgetPlace& place) {
  if (!budget.steps) return 0;
  return static_cast<size_t>(
      std::ranges::count_if(budget.steps->slowest, [&](const SlowStepCause& step) {
        return step.cause == Spent::compiling && step.site == place.site &&
               step.cause_ns >= min_compilation_ns;
      }));
}

// Lazy loading has no calls of its own that could recur.
uint64_t loads_at(const Facts& facts, const Location& line) {
  uint64_t most = 0;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (facts.operation_of(site.call).category == Category::load &&
        &facts.locator.at(site.stack) == &line) {
      most = std::max(most, site.count);
    }
  }
  return most;
}

}  // namespace

std::vector<Detection> find_recompiling(const Inquiry& inquiry) {
  constexpr size_t max_places = 8;
  const Facts& facts = inquiry.facts;
  const Script no_script;
  const Script* script = inquiry.replays.script(inquiry.device);
  if (script == nullptr) script = &no_script;
  if (!facts.budget) return {};
  const Selector makes_code = [](const Moment& moment) {
    return moment.spent == Spent::compiling || moment.spent == Spent::loading;
  };
  std::vector<PlaceTime> places = inquiry.places(makes_code);
  places.resize(std::min(places.size(), max_places));
  Shares removed = [](const Moment&) { return 0; };
  uint64_t times = 0, compilations = 0;
  std::erase_if(places, [&](const PlaceTime& one) {
    Recurrence found = recurrence_of(inquiry, *script, at_places(facts, {&one, 1}, makes_code),
                                     one.place.site->python);
    found.compilations = std::max(found.compilations, slow_steps_at(*facts.budget, one.place));
    const bool recurs =
        found.compilations >= (facts.budget->steps ? min_compilations : min_without_steps) ||
        std::min<uint64_t>(found.spans.size(), loads_at(facts, *one.place.site)) >= min_loads;
    if (!recurs) return true;
    // Tracing and lowering come before a compiler is seen, at the same line.
    const Selector here = at_places(facts, {&one, 1}, [](const Moment& moment) {
      return moment.spent != Spent::busy && moment.spent != Spent::tracer;
    });
    removed = either(removed, [=, within = shares_within(*script, found.spans)](auto& moment) {
      return !here(moment) ? 0 : makes_code(moment) ? 1 : within(moment);
    });
    times += found.spans.size();
    compilations += found.compilations;
    return false;
  });
  if (places.empty()) return {};

  Detection finding = finding_at(inquiry, "recompiling", places, removed);
  finding.min_share = pattern_share;
  finding.figures = {
      {compilations > 0 ? "compilations" : "loads", compilations > 0 ? compilations : times}};
  for (const PlaceTime& one : places) finding.claims.loading.insert(one.place.site);
  return {finding};
}

}  // namespace cutrace
