// The CUTRACE_* variables. The command uses the same parsers for its flags.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/layout.hpp"
#include "settings/output_folder.hpp"
#include "settings/source_settings.hpp"
#include "support/log.hpp"

namespace cutrace {

struct Settings {
  Mode mode = Mode::full;
  std::string output;     // as given; empty for the working folder
  uint64_t max_size = 0;  // for the default
  bool summary = true;
  LogLevel log_level = LogLevel::warn;
  std::string cupti;
  ActivitySettings activity;
  CounterSettings counters;
  bool nvtx = true;
  WindowSettings window;
  std::vector<std::string> complaints;  // one line for each bad value
};

// Each ignores letter case and outer spaces.
std::optional<Mode> parse_mode(std::string_view text);
std::optional<uint64_t> parse_bytes(std::string_view text);
std::optional<uint64_t> parse_size(std::string_view text);  // of a capture
std::optional<uint64_t> parse_time(std::string_view text);  // a bare number is seconds
std::optional<uint64_t> parse_count(std::string_view text);
std::optional<std::string> parse_pattern(std::string_view text);
std::optional<bool> parse_switch(std::string_view text);
std::optional<GraphTracing> parse_graphs(std::string_view text);
std::optional<LogLevel> parse_log_level(std::string_view text);

inline constexpr const char* expected_mode = "full, light or off";
inline constexpr const char* expected_size = "a size from 1M to 64G, such as 64M or 1GiB";
inline constexpr const char* expected_time = "a time of up to a year, such as 5s, 250ms or 2min";
inline constexpr const char* expected_count = "a whole number";
inline constexpr const char* expected_pattern = "an extended regular expression";
inline constexpr const char* expected_graphs = "nodes or whole";
inline constexpr const char* expected_switch = "0 or 1";
inline constexpr const char* expected_log_level =
    "trace, debug, info, warn, error, critical or off";

Settings read_settings(const Variables& variable);

}  // namespace cutrace
