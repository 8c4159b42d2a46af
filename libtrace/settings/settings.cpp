#include "settings/settings.hpp"

#include "text/text.hpp"

namespace cutrace {

Settings read_settings(const Variables& variable) {
  Settings settings;
  for (const SettingRow& row : setting_rows) {
    row.set(settings, row.by_default);
    const char* value = variable(row.variable);
    const std::string_view text = trimmed(value != nullptr ? value : "");
    if (text.empty() || row.set(settings, text)) continue;
    settings.complaints.push_back(
        std::string(row.variable) + " is '" + printable(text.substr(0, 100)) + "', but must be " +
        row.kind.expected + "; " +
        (*row.by_default != '\0' ? std::string("using ") + row.by_default : "ignoring it"));
  }
  // CUPTI takes one subscriber, so it cannot trace as well.
  if (settings.kernel_lines && settings.mode == Mode::full && !settings.counters)
    settings.mode = Mode::light;
  return settings;
}

}  // namespace cutrace
