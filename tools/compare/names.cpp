#include "tools/compare/names.hpp"

#include <algorithm>

#include "calls/call_table.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

// One call under two names, which the call table cannot say.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"cudahostalloc", "cudamallochost"},
    {"cudalaunchkernelex", "cudalaunchkernelexc"},
    {"cudathreadsynchronize", "cudadevicesynchronize"},
    {"cudathreadexit", "cudadevicereset"},
    {"cudaexecutionctxsynchronize", "cudadevicesynchronize"},
};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// The same for a runtime call, the driver calls that stand for it, and their versions.
std::string key_of(std::string_view name) {
  std::string key = lower_case(plain_name(name));
  for (const CallRow& row : call_rows) {
    if (row.type.name.size() != key.size() || lower_case(row.type.name) != key) continue;
    if (!row.type.runtime_name.empty()) key = lower_case(row.type.runtime_name);
    break;
  }
  for (const auto& [other, usual] : synonyms) {
    if (key == other) return std::string(usual);
  }
  return key;
}

// The name under which a C++ overload offers that call, or `light` sees it.
std::string general_form(std::string key) {
  key.resize(std::min(key.size(), key.find("with")));
  if (key == "cudamalloc3d") return "cudamallocpitch";
  if (key == "cudamalloc3darray") return "cudamallocarray";
  if (key == "cudamallocfrompoolasync") return "cudamallocasync";
  if (!key.starts_with("cudamemcpy")) return key;
  return replace_all(replace_all(key, "tosymbol", ""), "fromsymbol", "");
}

bool has_shape(std::string_view key) {
  return contains(key, "2d") || contains(key, "3d") || contains(key, "array");
}

// A report escapes what is not ASCII in some locales, and breaks lines at spaces.
std::string as_compared(std::string_view name) {
  std::string text = in_alphabet(printable(name), {});
  std::erase(text, ' ');
  return text;
}

// "..." stands for any stretch.
bool fits(std::string_view name, std::string_view pattern) {
  constexpr std::string_view dots = "...";
  size_t gap = pattern.find(dots);
  if (gap == pattern.npos) return name == pattern;
  if (!name.starts_with(pattern.substr(0, gap))) return false;
  for (size_t used = gap; gap != pattern.npos;) {
    pattern.remove_prefix(std::min(pattern.find_first_not_of('.', gap), pattern.size()));
    name.remove_prefix(used);
    gap = pattern.find(dots);
    const size_t at = name.find(pattern.substr(0, gap));
    if (at == name.npos) return false;
    used = at + gap;
  }
  return name.ends_with(pattern);
}

// With any of its namespaces and its template's arguments, but none of its parameters.
bool is_function_of(std::string_view name, const std::string& pattern) {
  for (size_t start = 0; start <= std::min(name.find_first_of("<("), name.size());) {
    const std::string_view rest = name.substr(start);
    if (rest.starts_with(pattern + '(') || rest.starts_with(pattern + '<')) return true;
    const size_t scope = name.find("::", start);
    if (scope == name.npos) break;
    start = scope + 2;
  }
  return false;
}

}  // namespace

CallName::CallName(std::string_view name) : key_(key_of(name)) {}

bool CallName::covers(std::string_view made) const {
  const std::string key = key_of(made);
  return key == key_ || general_form(key) == key_;
}

// The runtime chooses a driver call for a copy or a memset by its shape.
bool CallName::may_hide_in(std::string_view made) const {
  const std::string key = key_of(made);
  if (!has_shape(key_) || covers(made)) return false;
  return (key_.starts_with("cudamemset") && key.starts_with("cudamemset")) ||
         (key_.starts_with("cudamemcpy") && key.starts_with("cudamemcpy") && has_shape(key));
}

bool CallName::is_hooked() const {
  return std::any_of(std::begin(call_rows), std::end(call_rows), [&](const CallRow& row) {
    return row.is_recorded() && covers(row.type.name);
  });
}

bool is_named(const Work& work, std::string_view name) {
  std::string typed = replace_all(std::string(name), "\u2026", "...");
  std::erase_if(typed, [](char c) { return c == '\n' || c == '\r' || c == '\t'; });
  const std::string pattern = as_compared(typed);
  // Dots alone are to stand for every kernel, and not for copies too.
  if (work.kind != WorkKind::kernel) {
    return !pattern.starts_with("...") && fits(as_compared(work.name), pattern);
  }
  if (work.symbol == name || base_name(work.name) == name) return true;
  const std::string_view bare = work.name.substr(work.name.starts_with("void ") ? 5 : 0);
  for (const std::string_view form : {work.name, bare}) {
    const std::string whole = as_compared(form);
    const std::string named = replace_all(whole, "(anonymousnamespace)::", "");
    if (fits(whole, pattern) || fits(named, pattern) || is_function_of(named, pattern)) return true;
  }
  return false;
}

bool fits_wildcards(const Work& work, std::string_view name) {
  if (!contains(name, "*")) return false;
  const std::string dotted = replace_all(std::string(name), "*", "...");
  return is_named(work, dotted) || (work.kind == WorkKind::kernel &&
                                    fits(as_compared(base_name(work.name)), as_compared(dotted)));
}

}  // namespace cutrace
