#include "settings/values.hpp"

#include <charconv>
#include <cmath>
#include <initializer_list>

#include "support/pattern.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

template <typename Value>
std::optional<Value> one_of(std::string_view text,
                            std::initializer_list<std::pair<std::string_view, Value>> choices) {
  const std::string word = lower_case(trimmed(text));
  for (const auto& [name, value] : choices) {
    if (word == name) return value;
  }
  return std::nullopt;
}

// A number and its unit.
std::optional<uint64_t> quantity(std::string_view text,
                                 std::initializer_list<std::pair<std::string_view, double>> units,
                                 double least, double most) {
  text = trimmed(text);
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto unit = one_of(text.substr(static_cast<size_t>(end - text.data())), units);
  if (error != std::errc() || !unit || !(number * *unit >= least && number * *unit <= most)) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(std::llround(number * *unit));
}

}  // namespace

std::optional<Mode> parse_mode(std::string_view text) {
  return one_of<Mode>(text, {{"full", Mode::full}, {"light", Mode::light}, {"off", Mode::off}});
}

std::optional<uint64_t> parse_bytes(std::string_view text) {
  constexpr double k = 1 << 10, m = 1 << 20, g = 1 << 30;
  return quantity(text,
                  {{"", 1},
                   {"b", 1},
                   {"k", k},
                   {"kb", k},
                   {"kib", k},
                   {"m", m},
                   {"mb", m},
                   {"mib", m},
                   {"g", g},
                   {"gb", g},
                   {"gib", g}},
                  0, 1e18);
}

std::optional<uint64_t> parse_size(std::string_view text) {
  const auto bytes = parse_bytes(text);
  return bytes >= min_capture_bytes && bytes <= max_capture_bytes ? bytes : std::nullopt;
}

std::optional<uint64_t> parse_time(std::string_view text) {
  return quantity(text,
                  {{"", 1e9},
                   {"ns", 1},
                   {"us", 1e3},
                   {"µs", 1e3},
                   {"ms", 1e6},
                   {"s", 1e9},
                   {"m", 60e9},
                   {"min", 60e9},
                   {"h", 3600e9}},
                  0, 366 * 24 * 3600e9);
}

std::optional<uint64_t> parse_count(std::string_view text) {
  text = trimmed(text);
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() ? std::optional(count) : std::nullopt;
}

std::optional<std::string> parse_text(std::string_view text) { return std::string(trimmed(text)); }

std::optional<std::string> parse_pattern(std::string_view text) {
  std::string pattern(trimmed(text));
  return Pattern(pattern).is_valid() ? std::optional(pattern) : std::nullopt;
}

std::optional<bool> parse_switch(std::string_view text) {
  return one_of<bool>(text, {{"0", false},
                             {"off", false},
                             {"no", false},
                             {"false", false},
                             {"1", true},
                             {"on", true},
                             {"yes", true},
                             {"true", true}});
}

std::optional<GraphTracing> parse_graphs(std::string_view text) {
  using enum GraphTracing;
  return one_of<GraphTracing>(text, {{"whole", whole}, {"nodes", nodes}});
}

std::optional<LogLevel> parse_log_level(std::string_view text) {
  using enum LogLevel;
  return one_of<LogLevel>(text, {{"trace", trace},
                                 {"debug", debug},
                                 {"info", info},
                                 {"warn", warn},
                                 {"warning", warn},
                                 {"err", error},
                                 {"error", error},
                                 {"critical", critical},
                                 {"off", off}});
}

}  // namespace cutrace
