// The rows of settings.def, and their values in one process.
#pragma once

#include <string>
#include <vector>

#include "settings/output_folder.hpp"
#include "settings/values.hpp"

namespace cutrace {

struct Settings {
#define SETTING(member, variable, flags, verbs, kind, ...) decltype(kind)::Type member{};
#include "settings/settings.def"

  std::vector<std::string> complaints;  // one line for each bad value
};

struct SettingRow {
  const char *variable, *flags, *verbs;
  const ValueWords& kind;
  const char *by_default, *help;
  // False if the text is no such value.
  bool (*set)(Settings& settings, std::string_view text);
};

inline constexpr SettingRow setting_rows[] = {
#define SETTING(member, variable, flags, verbs, kind, by_default, help)                            \
  {variable, flags, verbs, kind, by_default, help, [](Settings& settings, std::string_view text) { \
     const auto value = (kind).parse(text);                                                        \
     if (value) settings.member = *value;                                                          \
     return value.has_value();                                                                     \
   }},
#include "settings/settings.def"
};

Settings read_settings(const Variables& variable);

}  // namespace cutrace
