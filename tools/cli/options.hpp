// The options and checks of values that several verbs share.
#pragma once

#include <CLI/CLI.hpp>

#include "settings/settings.hpp"
#include "tools/common/ranks.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

inline constexpr const char* format_by_ending =
    "What to write (default: by the ending of -o, or text)";

template <typename Parse>
CLI::Validator accepted_by(Parse parse, const char* expected) {
  return {[=](const std::string& text) {
            return parse(text) ? std::string() : "'" + text + "' is not " + expected;
          },
          ""};
}

// The choices go into the option's description as CLI11 puts its own.
inline CLI::Option* of_kind(CLI::Option* option, const ValueWords& kind,
                            const std::function<bool(const std::string&)>& accepts) {
  const std::string choices = *kind.choices != '\0' ? std::string("{") + kind.choices + '}' : "";
  return option->type_name(kind.placeholder)
      ->check(accepted_by(accepts, kind.expected).description(choices))
      ->option_text(kind.placeholder);
}

template <typename Value>
CLI::Option* of_kind(CLI::Option* option, const ValueKind<Value>& kind) {
  return of_kind(option, kind,
                 [&](const std::string& text) { return kind.parse(text).has_value(); });
}

inline std::string help_of(const SettingRow& row) {
  return *row.by_default != '\0' ? std::string(row.help) + " (default: " + row.by_default + ')'
                                 : row.help;
}

inline void add_settings(CLI::App* verb, std::map<std::string, std::string>& variables) {
  for (const SettingRow& row : setting_rows) {
    if (std::string_view(row.verbs).find(verb->get_name()) == std::string_view::npos) continue;
    of_kind(verb->add_option(row.flags, variables[row.variable], help_of(row)), row.kind,
            [&row](const std::string& text) {
              Settings scratch;
              return row.set(scratch, text);
            });
  }
}

inline CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, CLI::ignore_case);
}

inline CLI::Option* add_repeated(CLI::App* verb, const char* flag, std::vector<std::string>& values,
                                 const char* type, const std::string& help) {
  return verb->add_option(flag, values, help + "; may be repeated")
      ->type_name(type)
      ->allow_extra_args(false);
}

inline void add_paths(CLI::App* verb, InputOptions& input) {
  verb->add_option("path", input.paths, "Captures, or folders of them (default: the newest here)")
      ->type_name("PATH");
  verb->add_option("--job", input.job, "Only this job, by its id")->type_name("ID");
  verb->add_option("--rank", input.ranks, "Only these ranks, such as 3 or 0-3,8")
      ->type_name("RANKS")
      ->check(accepted_by(parse_ranks, expected_ranks));
}

inline void add_binaries(CLI::App* verb, std::vector<std::string>& folders) {
  add_repeated(verb, "--binaries", folders, "DIR",
               "Look here too for the program and its libraries");
}

inline void add_time(CLI::App* verb, const char* flag, std::string& value,
                     const std::string& help) {
  of_kind(verb->add_option(flag, value, help), a_time);
}

inline void add_span(CLI::App* verb, InputOptions& input, const std::string& what) {
  add_time(verb, "--from", input.from, "Begin " + what + " this long after the first CUDA call");
  add_time(verb, "--to", input.to, "End " + what + " this long after the first CUDA call");
}

inline CLI::Option* add_format(CLI::App* verb, std::string& format,
                               const std::vector<std::string>& names,
                               const char* help = "What to write (default: text)") {
  return verb->add_option("--format", format, help)->type_name("NAME")->transform(one_of(names));
}

inline CLI::Validator a_process_id() {
  const auto is_id = [](const std::string& text) {
    return text.size() < 10 && text.find_first_not_of("0123456789") == text.npos && text[0] > '0';
  };
  return accepted_by(is_id, "a process id");
}

inline void add_output(CLI::App* verb, std::string& path) {
  verb->add_option("-o,--output", path, "Write to this file")->type_name("FILE");
}

}  // namespace cutrace
