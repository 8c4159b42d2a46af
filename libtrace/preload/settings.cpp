#include "preload/settings.hpp"

#include <charconv>
#include <initializer_list>

#include "analysis/text.hpp"

namespace cutrace {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const size_t begin = text.find_first_not_of(spaces);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(spaces) + 1 - begin);
}

template <typename Value>
std::optional<Value> one_of(std::string_view text,
                            std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::string word(trimmed(text));
  for (char& c : word) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  for (const auto& [name, value] : choices) {
    if (word == name) return value;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mode> parse_mode(std::string_view text) {
  return one_of<Mode>(text, {{"full", Mode::full}, {"light", Mode::light}, {"off", Mode::off}});
}

std::optional<uint64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto shift =
      one_of<int>(text.substr(static_cast<size_t>(end - text.data())), {{"", 0},
                                                                        {"b", 0},
                                                                        {"k", 10},
                                                                        {"kb", 10},
                                                                        {"kib", 10},
                                                                        {"m", 20},
                                                                        {"mb", 20},
                                                                        {"mib", 20},
                                                                        {"g", 30},
                                                                        {"gb", 30},
                                                                        {"gib", 30}});
  if (error != std::errc() || !shift) return std::nullopt;
  const double bytes = number * static_cast<double>(uint64_t{1} << *shift);
  if (!(bytes >= min_capture_bytes && bytes <= max_capture_bytes)) return std::nullopt;
  return static_cast<uint64_t>(bytes);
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

Settings read_settings(const std::function<const char*(const char*)>& variable) {
  Settings settings;
  const auto value_of = [&](const char* name) {
    const char* value = variable(name);
    return trimmed(value != nullptr ? value : "");
  };
  const auto read = [&](const char* name, auto& setting, auto parse, const char* expected,
                        const char* otherwise) {
    const std::string_view text = value_of(name);
    if (text.empty()) return;
    if (const auto value = parse(text)) {
      setting = *value;
    } else {
      settings.complaints.push_back(std::string(name) + " is '" + printable(text.substr(0, 100)) +
                                    "', but must be " + expected + "; using " + otherwise);
    }
  };
  read("CUTRACE_MODE", settings.mode, parse_mode, expected_mode, "full");
  read("CUTRACE_MAX_SIZE", settings.max_size, parse_size, expected_size, "256M");
  read("CUTRACE_SUMMARY", settings.summary, parse_switch, expected_switch, "1");
  read("CUTRACE_LOG", settings.log_level, parse_log_level, expected_log_level, "warn");
  read("CUTRACE_GRAPHS", settings.graphs, parse_graphs, expected_graphs, "nodes");
  settings.output = value_of("CUTRACE_OUTPUT");
  settings.cupti = value_of("CUTRACE_CUPTI");
  return settings;
}

}  // namespace cutrace
