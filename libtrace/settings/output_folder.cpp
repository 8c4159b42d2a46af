#include "settings/output_folder.hpp"

namespace cutrace {
namespace {

constexpr std::string_view opening = "%q{";

}  // namespace

OutputFolder expand_output(std::string_view setting, const Variables& variable) {
  OutputFolder folder;
  for (;;) {
    const size_t begin = setting.find(opening);
    const size_t end = setting.find('}', begin);
    if (end == setting.npos) break;
    folder.path += setting.substr(0, begin);
    const std::string name(setting.substr(begin + opening.size(), end - begin - opening.size()));
    const char* value = variable(name.c_str());
    const bool is_set = value != nullptr && *value != '\0';
    if (!is_set && folder.unset.empty()) {
      folder.settled = folder.path.substr(0, folder.path.rfind('/') + 1);
    }
    if (!is_set) folder.unset.push_back(name);
    folder.path += is_set ? value : name;
    setting.remove_prefix(end + 1);
  }
  folder.path += setting;
  if (folder.unset.empty()) folder.settled = folder.path;
  return folder;
}

std::string anchor_output(const std::string& setting, const std::string& working_folder,
                          const Variables& variable) {
  const OutputFolder now = expand_output(setting, variable);
  // One that begins with a variable that is not set yet may turn out to be absolute.
  const bool may_be_absolute = setting.starts_with(opening) && !now.unset.empty() &&
                               setting.substr(opening.size()).starts_with(now.unset.front() + '}');
  if (setting.empty() || now.path.starts_with('/') || may_be_absolute) return setting;
  return working_folder + '/' + setting;
}

}  // namespace cutrace
