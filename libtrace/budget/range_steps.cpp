#include "budget/range_steps.hpp"

#include <bit>

#include "format/site_layout.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_ranges = 3;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool sounds_like_step(std::string name) {
  for (char& letter : name) letter |= 0x20;
  return std::ranges::any_of(std::initializer_list<const char*>{"step", "iter", "batch", "token"},
                             [&](const char* word) { return name.find(word) != name.npos; });
}

}  // namespace

std::string range_family(std::string_view name) {
  std::string family;
  for (size_t i = 0; i < name.size(); ++i) {
    if (!is_digit(name[i])) {
      family += name[i];
    } else if (i == 0 || !is_digit(name[i - 1])) {
      family += '#';
    }
  }
  return family;
}

const RangeSteps::Member& RangeSteps::member(Ref name) {
  if (const auto known = members_.find(name); known != members_.end()) return known->second;
  const std::string text = range_family(names_(name).substr(0, max_range_name_bytes));
  Ref first = by_text_.try_emplace(text, name).first->second;
  // What has used up the names is the largest family, and it goes on under this one.
  if (text == unnamed_ranges && !families_.empty()) {
    const auto size = [](const auto& entry) { return entry.second.names; };
    const auto largest = std::ranges::max_element(families_, {}, size);
    if (2 * size(*largest) > max_range_names) first = largest->first;
  }
  Family& family = families_[first];
  if (family.names++ == 0) family.sounds_like_step = sounds_like_step(text);
  return members_[name] = {first, family.names > max_range_names_apart ? first : name};
}

bool RangeSteps::add(const EndedRange& range, uint64_t before_start, uint64_t before_end) {
  Family& family = families_[range.family];
  if (range.start_ns < family.end_ns) return false;
  if (family.count++ == 0) family.first = before_start;
  family.end_ns = range.end_ns;
  family.inside += before_end - before_start;
  submitted_ = family.last = before_end;
  return true;
}

bool RangeSteps::Family::could_be_steps() const {
  return count >= min_ranges && inside >= count && coverage() >= (sounds_like_step ? 0.7 : 0.9);
}

// Numbers that come round again are those of layers.
double RangeSteps::trust_in(Ref family) const {
  const Family& known = families_.at(family);
  const bool come_round =
      known.names > 1 && known.names < max_range_names / 2 && known.count > 2 * known.names;
  return known.sounds_like_step ? 2 : come_round ? 0.25 : 1.25;
}

bool RangeSteps::is_going(Ref family) const {
  const Family& known = families_.at(family);
  return known.count > 0 && submitted_ - known.last <= 2 * (known.last - known.first) / known.count;
}

// Of ranges that nest, it is the innermost that leaves out no more work than the others, unless
// their names settle it.
bool RangeSteps::marks_steps(Ref family) const {
  const Family& own = families_.at(family);
  if (!own.could_be_steps() || (own.count > min_ranges && !std::has_single_bit(own.count))) {
    return false;
  }
  return std::ranges::none_of(families_, [&](const auto& entry) {
    const Family& other = entry.second;
    if (!other.could_be_steps() || !is_going(entry.first)) return false;
    if (other.sounds_like_step != own.sounds_like_step) return other.sounds_like_step;
    const double lead = other.coverage() - own.coverage();
    return lead > 0.02 || (lead >= -0.02 && other.count > own.count + own.count / 2);
  });
}

}  // namespace cutrace
