// The man page and the bash completion, made from the command line's own description.
#include "tools/cli/arguments.hpp"
#include "tools/cli/options.hpp"
#include "tools/common/embedded.hpp"

namespace cutrace {
namespace {

std::vector<const CLI::App*> verbs_of(const CLI::App& app) { return app.get_subcommands({}); }

std::vector<const CLI::Option*> options_of(const CLI::App& verb) {
  return verb.get_options([](const CLI::Option* option) { return !option->get_group().empty(); });
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return CLI::detail::find_and_replace(std::move(text), from, to);
}

std::string roff(const std::string& text) {
  return replaced(replaced(replaced(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

// CLI11 describes a value as "NAME:{one,two}".
std::string value_name(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  return option.get_items_expected_max() == 0 ? "" : type.substr(0, type.find(':'));
}

std::string choices(const CLI::Option& option, const std::string& separator) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == type.npos) return {};
  return replaced(type.substr(open + 1, type.find('}') - open - 1), ",", separator);
}

std::vector<std::string> flags_of(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back('-' + name);
  for (const std::string& name : option.get_lnames()) flags.push_back("--" + name);
  return flags;
}

// `content` takes the place of the line that has the marker.
std::string with_part(std::string text, const char* marker, const std::string& content) {
  const size_t begin = text.rfind('\n', text.find(marker)) + 1;
  return text.replace(begin, text.find('\n', begin) + 1 - begin, content);
}

std::string filled(std::string_view name, const std::string& verbs) {
  return with_part(replaced(std::string(embedded(name)), "@VERSION@", CUTRACE_VERSION), "@VERBS@",
                   verbs);
}

std::string variables_part() {
  std::string text;
  for (const SettingRow& row : setting_rows) {
    text += std::string(".TP\n\\fB") + row.variable + "\\fR=\\fI" + row.kind.placeholder +
            "\\fR\n" + roff(help_of(row)) + ".\n";
  }
  return text;
}

}  // namespace

std::string man_page(const CLI::App& app) {
  std::string text;
  for (const CLI::App* verb : verbs_of(app)) {
    text += ".SS cutrace " + verb->get_name() + '\n' + roff(verb->get_description()) + ".\n";
    for (const CLI::Option* option : options_of(*verb)) {
      if (option == verb->get_help_ptr()) continue;
      const std::string flags = roff(CLI::detail::join(flags_of(*option), ", "));
      text += ".TP\n" + (flags.empty() ? "" : "\\fB" + flags + "\\fR ") + "\\fI" +
              value_name(*option) + "\\fR\n" + roff(option->get_description()) + ".\n";
      if (value_name(*option) == "NAME" && !choices(*option, "").empty()) {
        text += "One of: " + roff(choices(*option, ", ")) + ".\n";
      }
    }
    text += ".PP\n.EX\n" + roff(verb->get_footer()) + "\n.EE\n";
  }
  return with_part(filled("cutrace.1.in", text), "@SETTINGS@", variables_part());
}

std::string bash_completion(const CLI::App& app) {
  std::string text;
  std::string names = "--help --version";
  for (const CLI::App* verb : verbs_of(app)) {
    std::string flags;
    names += ' ' + verb->get_name();
    for (const CLI::Option* option : options_of(*verb)) {
      const std::string type = value_name(*option);
      const std::string offer = type == "FILE"  ? "-f"
                                : type == "DIR" ? "-d"
                                                : "-W '" + choices(*option, " ") + '\'';
      for (const std::string& flag : flags_of(*option)) {
        flags += ' ' + flag;
        if (type.empty()) continue;
        text.append("    '" + verb->get_name() + ' ').append(flag).append("') offer=(");
        text.append(offer).append(") ;;\n");
      }
    }
    text += "    '" + verb->get_name() + " '*) flags='" + flags + "' ;;\n";
  }
  return filled("completion.bash", text + "    *) offer=(-W '" + names + "') ;;\n");
}

}  // namespace cutrace
