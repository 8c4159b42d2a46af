#include "text/short_names.hpp"

#include <algorithm>
#include <set>

#include "text/abridge.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

constexpr size_t max_differences = 12;

// Whether a reader could take what was shown for this text.
bool could_stand_for(std::string_view shown, std::string_view text) {
  size_t gap = shown.find(ellipsis);
  if (gap == shown.npos) return shown == text;
  if (!text.starts_with(shown.substr(0, gap))) return false;
  for (size_t at = gap;;) {
    shown.remove_prefix(gap + ellipsis.size());
    gap = shown.find(ellipsis);
    if (gap == shown.npos) return text.substr(at).ends_with(shown);
    at = text.find(shown.substr(0, gap), at);
    if (at == text.npos) return false;
    at += gap;
  }
}

}  // namespace

// Names that differ only in their filler have to keep it.
void ShortNames::prepare() const {
  if (!known_.empty()) return;
  std::map<std::string, size_t> names_by_text;
  for (const std::string_view name : std::set(names_.begin(), names_.end())) {
    ++names_by_text[without_filler(printable(name))];
  }
  for (const auto& [text, names] : names_by_text) known_.push_back({text, names > 1});
}

// The likeliest are next to it in order. Among thousands of names, only those are tried.
const std::string* ShortNames::lookalike(std::string_view shown, std::string_view text) const {
  constexpr size_t most_comparisons = 100'000, least_reach = 8;
  const size_t reach = std::max(least_reach, most_comparisons / (known_.size() + 1));
  const auto place = static_cast<size_t>(std::ranges::lower_bound(known_, text, {}, &Known::text) -
                                         known_.begin());
  for (size_t step = 0; step <= std::min(reach, known_.size()); ++step) {
    for (const size_t other : {place + step, place - step - 1}) {
      if (other >= known_.size() || known_[other].text == text) continue;
      if (could_stand_for(shown, known_[other].text)) return &known_[other].text;
    }
  }
  return nullptr;
}

std::string ShortNames::of(std::string_view name, size_t width) const {
  std::string whole = printable(name);
  if (columns_of(whole) <= width) return whole;
  Printed& printed = printed_[width];
  const auto [entry, is_new] = printed.by_name.try_emplace(whole);
  std::string& shown = entry->second;
  if (!is_new) return shown;

  prepare();
  std::string text = without_filler(whole);
  const auto own = std::ranges::lower_bound(known_, text, {}, &Known::text);
  if (own != known_.end() && own->text == text && own->needs_filler) text = whole;

  std::vector<Difference> differences;
  for (shown = abridge(text, width); shown != text;) {
    const auto twin = printed.texts.find(shown);
    const bool is_taken = twin != printed.texts.end();
    const std::string* other = is_taken ? &twin->second : lookalike(shown, text);
    if (other == nullptr) break;
    if (differences.size() == max_differences) {
      if (is_taken) shown = text;
      break;
    }
    differences.push_back(difference_from(text, *other));
    std::string clearer = abridge(text, width, differences);
    if (!is_taken && columns_of(clearer) > width) break;
    shown = std::move(clearer);
  }
  printed.texts.try_emplace(shown, std::move(text));
  return shown;
}

}  // namespace cutrace
