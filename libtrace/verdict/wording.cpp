#include "verdict/wording.hpp"

namespace cutrace {

const Steps* Wording::steps() const {
  const std::optional<Budget>& budget = analysis.budget;
  // Steps that are shorter than this are an inner loop, and no one's unit of time.
  constexpr uint64_t least_step_ns = 50'000;
  if (!budget || !budget->steps || budget->steps->p50_ns < least_step_ns || found.in_warm_up) {
    return nullptr;
  }
  const uint64_t steady_ns = budget->steady_ns();
  const bool is_once = has("longest_ns") && number("longest_ns") > found.time_ns / 2;
  return !is_once && budget->steps->total_ns >= steady_ns - steady_ns / 5 ? &*budget->steps
                                                                          : nullptr;
}

std::string Wording::time_a_step() const {
  const Steps* steps = this->steps();
  return steps != nullptr ? analysis.time(found.time_ns / steps->count) + " a step" : time();
}

std::string Wording::fill() const {
  const bool is_green = has("green_context_sms");
  return describe_fill(number("blocks"), number("threads_per_block"),
                       number(is_green ? "green_context_sms" : "gpu_sms"), is_green);
}

std::string Wording::advice(std::string_view general, Advice by_framework) const {
  for (const auto& [framework, text] : by_framework) {
    if (framework == found.framework) return std::string(text);
  }
  return std::string(general);
}

}  // namespace cutrace
