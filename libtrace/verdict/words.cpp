#include "verdict/words.hpp"

#include "verdict/wording.hpp"

namespace cutrace {
namespace {

// "Expect to win about 11.2 ms of your 14.2 ms step."
std::string gain_sentence(const Wording& w) {
  const Judged& found = w.found;
  const std::optional<Budget>& budget = w.analysis.budget;
  if (!found.gain_ns || !budget || *found.gain_ns < budget->steady_ns() / 100) return {};
  // Such a wait's advice is to speed up its kernel, and what that would win is unknown.
  if (found.time_kind == TimeKind::waiting && *found.gain_ns < found.untraced_ns / 10) return {};
  const std::string start = found.gain_is_bound ? "That can win at most " : "Expect to win about ";
  if (found.in_warm_up) return start + w.analysis.time(*found.gain_ns) + ", once.";
  // Both figures are without the tracer's cost, so say so where the budget's differ.
  const bool differs = found.untraced_ns < budget->steady_ns() - budget->steady_ns() / 20;
  const Steps* steps = w.steps();
  const uint64_t count = steps != nullptr ? steps->count : 1;
  const std::string gain = w.analysis.time(std::min(*found.gain_ns, found.untraced_ns) / count);
  const std::string whole = w.analysis.time(found.untraced_ns / count);
  if (steps == nullptr) return start + gain + " of " + whole + (differs ? " when untraced." : ".");
  // The budget's first line has the median.
  const auto [less, more] = std::minmax({budget->steady_ns() / count, steps->p50_ns});
  return start + gain + " of your " + whole +
         (more - less > less / 30 ? " average step" : " step") +
         (differs ? " when untraced." : ".");
}

}  // namespace

Finding in_words(const Analysis& analysis, Judged found) {
#define CUTRACE_ROW(id, name, ...) {id, word_##name},
  const std::map<std::string_view, Words (*)(const Wording&)> by_id{CUTRACE_FINDERS(CUTRACE_ROW)};
#undef CUTRACE_ROW
  const Wording wording{analysis, found};
  Words words = by_id.at(found.id)(wording);
  std::string gain = gain_sentence(wording);
  return {std::move(found), std::move(words.summary), std::move(words.advice),
          std::move(gain),  std::move(words.details), std::move(words.command)};
}

}  // namespace cutrace
