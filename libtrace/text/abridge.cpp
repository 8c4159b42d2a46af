#include "text/abridge.hpp"

#include <algorithm>
#include <vector>

#include "text/text.hpp"

namespace cutrace {
namespace {

bool is_in_word(char c) {
  return static_cast<unsigned char>(c) >= 0x80 || c == '_' || (c >= '0' && c <= '9') ||
         (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string_view part(std::string_view name, Stretch stretch) {
  return name.substr(stretch.begin, stretch.end - stretch.begin);
}

// The first word that begins at or after a place. Empty at the name's end.
Stretch next_word(std::string_view name, size_t from) {
  while (from < name.size() && !is_in_word(name[from])) ++from;
  Stretch word{from, from};
  while (word.end < name.size() && is_in_word(name[word.end])) ++word.end;
  return word;
}

bool is_scope(std::string_view name, Stretch word) {
  return name.substr(word.end).starts_with("::");
}

Stretch whole_characters(std::string_view name, Stretch stretch) {
  while (stretch.begin > 0 && is_continuation(name[stretch.begin])) --stretch.begin;
  while (stretch.end < name.size() && is_continuation(name[stretch.end])) ++stretch.end;
  return stretch;
}

// "fill" in "ops::fill<int>(int*)". In what is no C++ name, all that is before a bracket.
Stretch function_in(std::string_view name) {
  const std::string_view head = name.substr(0, name.find_first_of("<("));
  const size_t scope = head.find(' ') == head.npos ? head.rfind("::") : head.npos;
  const size_t begin = scope != head.npos ? scope + 2 : 0;
  return begin < head.size() ? Stretch{begin, head.size()} : Stretch{0, name.size()};
}

// Where the parameters open, or npos.
size_t parameters_in(std::string_view name) {
  size_t depth = 0;
  for (size_t at = name.ends_with(')') ? name.size() : 0; at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return at;
  }
  return name.npos;
}

// What names a member or a lambda outside all brackets, such as ">::run(" in "Task<int>::run()".
// The last comes first.
std::vector<Stretch> members_in(std::string_view name, size_t from) {
  constexpr size_t most = 3;
  std::vector<Stretch> members;
  size_t depth = 0, begin = from;
  for (size_t at = from; at < name.size(); ++at) {
    if ((name[at] == '>' || name[at] == ')') && depth > 0 && --depth == 0) begin = at;
    if ((name[at] == '<' || name[at] == '(') && depth++ == 0 && at > begin + 1) {
      members.insert(members.begin(), {begin, at + 1});
      if (members.size() > most) members.pop_back();
    }
  }
  return members;
}

// The template arguments that say most about what a kernel does, best first. Frameworks wrap the
// operation in layers of their own, so the innermost template or function is the one to show.
std::vector<Stretch> telling_words(std::string_view name, Stretch arguments) {
  constexpr size_t most = 4;
  std::vector<std::pair<size_t, Stretch>> best;  // by rank
  size_t angles = 0, parentheses = 0;
  for (size_t at = arguments.begin; at < arguments.end; ++at) {
    if (name[at] == '<') ++angles;
    if (name[at] == '>' && angles > 0) --angles;
    if (name[at] == '(') ++parentheses;
    if (name[at] == ')' && parentheses > 0) --parentheses;
    if (!is_in_word(name[at])) continue;
    const Stretch word = next_word(name, at);
    at = word.end - 1;
    const std::string_view text = part(name, word);
    if (angles == 0 || parentheses > 0 || is_scope(name, word) || text[0] <= '9' ||
        text == "lambda" || text == "operator" || text == "const" ||
        name.substr(0, word.begin).ends_with("std::") ||
        std::any_of(best.begin(), best.end(),
                    [&](const auto& kept) { return part(name, kept.second) == text; })) {
      continue;
    }
    const bool opens = word.end < name.size() && (name[word.end] == '<' || name[word.end] == '(');
    const bool is_builtin = std::all_of(text.begin(), text.end(), [](char c) { return c >= 'a'; });
    if (is_builtin && !opens) continue;
    const size_t rank = opens ? angles : 0;
    best.emplace(std::find_if(best.begin(), best.end(), [&](auto& b) { return b.first < rank; }),
                 rank, word);
    if (best.size() > most) best.pop_back();
  }
  std::vector<Stretch> words;
  words.reserve(best.size());
  for (const auto& [rank, word] : best) words.push_back(word);
  return words;
}

// The stretches that are kept so far.
class Outline {
 public:
  Outline(std::string_view name, size_t width) : name_(name), width_(width) {}

  void force(Stretch stretch) { kept_ = with(kept_, stretch); }

  // Both or neither.
  bool keep(Stretch stretch, Stretch also = {}) {
    std::vector<Stretch> more = with(with(kept_, stretch), also);
    const bool fits = columns(more) <= width_;
    if (fits) kept_.swap(more);
    return fits;
  }

  // As much of its start as there is room for, if that is enough to read.
  void keep_start_of(Stretch stretch, size_t most = SIZE_MAX) {
    constexpr size_t least = 3;
    for (size_t size = std::min({stretch.end - stretch.begin, most, 4 * width_});
         size > 0 && !keep({stretch.begin, stretch.begin + size}) && size > least;) {
      --size;
    }
  }

  // Carries each stretch on, a word at a time, but not into the scope of another name.
  void keep_what_follows(size_t until) {
    for (size_t i = 0; i < kept_.size(); ++i) {
      for (Stretch word{}; word.end < until;) {
        const size_t end = kept_[i].end;
        word = next_word(name_, end);
        const size_t closed = std::min(name_.find_first_not_of(">*&", word.end), name_.size());
        if (word.end >= until || is_scope(name_, word) || !keep({end, closed})) break;
      }
    }
  }

  std::string text() const {
    std::string text;
    size_t end = 0;
    for (const Stretch& stretch : kept_) {
      if (stretch.begin > end) text += ellipsis;
      text += part(name_, stretch);
      end = stretch.end;
    }
    return end < name_.size() ? text.append(ellipsis) : text;
  }

 private:
  // A gap that is no longer than its dots would be is filled in.
  std::vector<Stretch> with(const std::vector<Stretch>& kept, Stretch added) const {
    if (added.begin >= added.end) return kept;
    added = whole_characters(name_, added);
    if (added.begin <= ellipsis.size()) added.begin = 0;
    if (name_.size() - added.end <= ellipsis.size()) added.end = name_.size();
    std::vector<Stretch> all;
    auto next = kept.begin();
    while (next != kept.end() && next->end + ellipsis.size() < added.begin) all.push_back(*next++);
    for (; next != kept.end() && next->begin <= added.end + ellipsis.size(); ++next) {
      added = {std::min(added.begin, next->begin), std::max(added.end, next->end)};
    }
    all.push_back(added);
    all.insert(all.end(), next, kept.end());
    return all;
  }

  size_t columns(const std::vector<Stretch>& kept) const {
    size_t sum = 0, end = 0;
    for (const Stretch& stretch : kept) {
      sum += columns_of(part(name_, stretch)) + (stretch.begin > end ? ellipsis.size() : 0);
      end = stretch.end;
    }
    return sum + (end < name_.size() ? ellipsis.size() : 0);
  }

  std::string_view name_;
  size_t width_;
  std::vector<Stretch> kept_;  // in order
};

}  // namespace

std::string without_filler(std::string name) {
  constexpr std::string_view returns = "void ", anonymous = "(anonymous namespace)::";
  if (name.starts_with(returns)) name.erase(0, returns.size());
  for (size_t at = 0; (at = name.find(anonymous, at)) != std::string::npos;) {
    name.erase(at, anonymous.size());
  }
  return name;
}

Difference difference_from(std::string_view name, std::string_view other) {
  constexpr size_t most_words = 8, most_letters = 48;
  const auto same = std::mismatch(name.begin(), name.end(), other.begin(), other.end()).first;
  const size_t at = std::min(static_cast<size_t>(same - name.begin()), name.size() - 1);
  const auto is_lacking = [&](Stretch stretch) {
    return other.find(part(name, stretch)) == other.npos;
  };
  size_t from = at;
  while (from > 0 && is_in_word(name[from - 1])) --from;

  Stretch word{from, from};
  for (size_t tried = 0; tried < most_words && word.end < name.size(); ++tried) {
    word = next_word(name, word.end);
    if (word.end <= at || is_scope(name, word) || !is_lacking(word)) continue;
    Stretch letters{std::max(word.begin, at), std::max(word.begin, at) + 1};
    while (!is_lacking(letters) && letters.end - letters.begin < most_letters) {
      // A long word, such as a GEMM's, is read by the parts between its underscores.
      const bool at_edge = letters.end == word.end || name[letters.end] == '_';
      if (letters.begin > word.begin && (at_edge || name[letters.begin - 1] != '_')) {
        --letters.begin;
      } else {
        ++letters.end;
      }
    }
    return {letters, word};
  }

  // The other has the same words, so it takes their surroundings.
  Stretch letters{at, at + 1};
  for (size_t step = 0; step < most_letters && !is_lacking(letters); ++step) {
    if (step % 2 == 0 && letters.begin > 0) --letters.begin;
    if (step % 2 == 1 && letters.end < name.size()) ++letters.end;
  }
  word = {std::min(from, letters.begin), letters.end};
  while (word.end < name.size() && is_in_word(name[word.end])) ++word.end;
  return {letters, word};
}

std::string abridge(std::string_view name, size_t width, std::span<const Difference> differences) {
  if (columns_of(name) <= width) return std::string(name);
  const Stretch function = function_in(name);
  const size_t parameters = parameters_in(name);
  const size_t arguments_end = std::min(parameters, name.size());
  const std::vector<Stretch> words = telling_words(name, {function.end, arguments_end});

  Outline outline(name, width);
  for (const Difference& difference : differences) outline.force(difference.letters);
  outline.keep_start_of(function, width / 3);
  for (const auto& [letters, word] : differences) {
    if (outline.keep(word)) continue;
    const size_t before = name.find_last_of('_', letters.begin);
    outline.keep({before != name.npos ? std::max(before + 1, word.begin) : word.begin,
                  std::min(name.find('_', letters.end), word.end)});
  }
  for (const Stretch& member : members_in(name, function.end)) outline.keep(member);
  if (!words.empty() && !outline.keep(words.front())) {
    outline.keep_start_of(words.front(), width / 2);
  }
  outline.keep_start_of(function);
  if (parameters != name.npos &&
      outline.keep({function.begin, parameters + 1}, {name.size() - 1, name.size()})) {
    if (!outline.keep({parameters, name.size()})) outline.keep({0, function.begin});
  } else {
    for (const Stretch& word : words) outline.keep(word);
    outline.keep_what_follows(arguments_end);
  }
  outline.keep({0, function.begin});
  return outline.text();
}

std::string shorten_name(std::string_view name, size_t width) {
  std::string text = printable(name);
  return columns_of(text) <= width ? text : abridge(without_filler(std::move(text)), width);
}

}  // namespace cutrace
