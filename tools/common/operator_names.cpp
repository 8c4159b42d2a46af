#include "tools/common/operator_names.hpp"

#include <algorithm>
#include <cstring>

namespace cutrace {
namespace {

constexpr std::string_view aten = "aten::";
constexpr size_t longest_symbol = 128;

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

bool is_in_schema_name(char c) {
  return (c >= 'a' && c <= 'z') || is_capital(c) || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

}  // namespace

std::string_view operator_symbol(std::string_view function) {
  constexpr std::string_view scope = "at::_ops::";
  if (!function.starts_with(scope)) return {};
  function = function.substr(0, function.find('(')).substr(scope.size());
  const std::string_view symbol = function.substr(0, function.find(':'));
  const std::string_view member = function.substr(symbol.size());
  return member == "::call" || member == "::redispatch" ? symbol.substr(0, longest_symbol) : "";
}

void OperatorNames::add_schemas(std::string_view data) {
  constexpr std::string_view arrow = ") -> ";
  while (!data.empty()) {
    const void* found = memmem(data.data(), data.size(), arrow.data(), arrow.size());
    if (found == nullptr) return;
    std::string_view start(data.data(), static_cast<const char*>(found));
    data.remove_prefix(start.size() + arrow.size());
    if (const void* gap = memrchr(start.data(), '\0', start.size())) {
      start = {static_cast<const char*>(gap) + 1, start.data() + start.size()};
    }
    start = start.substr(start.starts_with(aten) ? aten.size() : 0, longest_symbol);
    const auto end = std::find_if_not(start.begin(), start.end(), is_in_schema_name);
    if (end == start.end() || *end != '(') continue;
    std::string symbol(start.begin(), end);
    const size_t dot = symbol.find('.');
    if (dot == symbol.npos) {
      name_lengths_.try_emplace(symbol, symbol.size());
    } else {
      // scatter.reduce has this symbol, although there is an operator scatter_reduce too.
      symbol[dot] = '_';
      name_lengths_[symbol] = dot;
    }
  }
}

std::string OperatorNames::name_of(std::string_view symbol) const {
  const auto known = name_lengths_.find(symbol);
  const auto overload = std::adjacent_find(symbol.begin(), symbol.end(), [](char one, char next) {
    return one == '_' && is_capital(next);
  });
  const size_t length =
      known != name_lengths_.end() ? known->second : static_cast<size_t>(overload - symbol.begin());
  return std::string(aten).append(symbol.substr(0, length));
}

}  // namespace cutrace
