// The kinds of value that a setting or a flag can have.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "format/layout.hpp"
#include "support/log.hpp"

namespace cutrace {

// How a graph launch gets its start and end. `nodes` goes from the first node's start to the last's
// end, and gives each kernel its launch statistics. `whole` uses CUPTI's GRAPH_TRACE, which slows a
// replay less, but after which CUPTI cannot be ended, nor its leak stopped; see docs/tracing.md.
enum class GraphTracing { nodes, whole };

// Each ignores outer spaces. Words and units may have any letter case.
std::optional<Mode> parse_mode(std::string_view text);
std::optional<uint64_t> parse_bytes(std::string_view text);
std::optional<uint64_t> parse_size(std::string_view text);  // of a capture
std::optional<uint64_t> parse_time(std::string_view text);  // a bare number is seconds
std::optional<uint64_t> parse_count(std::string_view text);
std::optional<std::string> parse_text(std::string_view text);
std::optional<std::string> parse_pattern(std::string_view text);
std::optional<bool> parse_switch(std::string_view text);
std::optional<GraphTracing> parse_graphs(std::string_view text);
std::optional<LogLevel> parse_log_level(std::string_view text);

struct ValueWords {
  const char* placeholder;
  const char* expected = "";
  const char* choices = "";  // for completion
};

template <typename Value>
struct ValueKind : ValueWords {
  using Type = Value;
  std::optional<Value> (*parse)(std::string_view);
};

// clang-format off
inline constexpr ValueKind<Mode> a_mode{{"MODE", "full, light or off", "full,light,off"}, parse_mode};
inline constexpr ValueKind<uint64_t> a_size{{"SIZE", "a size from 1M to 64G, such as 64M or 1GiB"}, parse_size};
inline constexpr ValueKind<uint64_t> a_time{{"TIME", "a time of up to a year, such as 5s, 250ms or 2min"}, parse_time};
inline constexpr ValueKind<uint64_t> a_count{{"N", "a whole number"}, parse_count};
inline constexpr ValueKind<std::string> a_name{{"NAME"}, parse_text};
inline constexpr ValueKind<std::string> a_file{{"FILE"}, parse_text};
inline constexpr ValueKind<std::string> a_folder{{"DIR"}, parse_text};
inline constexpr ValueKind<std::string> a_pattern{{"REGEX", "an extended regular expression"}, parse_pattern};
inline constexpr ValueKind<bool> a_switch{{"0|1", "0 or 1", "0,1"}, parse_switch};
inline constexpr ValueKind<GraphTracing> a_graph_timing{{"HOW", "nodes or whole", "nodes,whole"}, parse_graphs};
inline constexpr ValueKind<LogLevel> a_log_level{{"LEVEL", "trace, debug, info, warn, error, critical or off",
                                                  "trace,debug,info,warn,error,critical,off"}, parse_log_level};
// clang-format on

}  // namespace cutrace
