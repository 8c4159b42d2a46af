#include "summary/sections.hpp"
#include "tools/common/inputs.hpp"
#include "tools/common/json_values.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/compare/budget_changes.hpp"
#include "tools/compare/step_limit.hpp"

namespace cutrace {
namespace {

constexpr std::string_view verdict_names[] = {"same", "noise", "too few", "up",
                                              "down", "new",   "gone"};

std::string figure_text(const Change& change, std::optional<double> value, const Style& style) {
  if (!value) return "-";
  const auto whole = static_cast<uint64_t>(std::llround(std::min(*value, 9e18)));
  if (change.unit == Change::time) return format_duration(whole, style);
  if (change.unit == Change::bytes) return format_bytes(whole);
  return *value == std::floor(*value) ? format_count(whole) : format_fixed(*value, 1);
}

bool is_always_shown(const Change& change) {
  return change.section == step_section || change.section == run_section;
}

std::string change_text(const Change& change) {
  const double before = change.before.value_or(0), after = change.after.value_or(0);
  std::string share = (after > before ? "+" : "-") + format_share(std::abs(after - before), before);
  if (is_always_shown(change) && change.verdict == Change::noise && before > 0) {
    return share + ", noise";
  }
  if (change.verdict != Change::up && change.verdict != Change::down) {
    return std::string(verdict_names[change.verdict]);
  }
  if (before == 0) return "up";
  if (after >= 3 * before) return 'x' + format_fixed(after / before, after < 10 * before ? 1 : 0);
  return share;
}

std::string side_text(const Side& side) {
  const JobProcess& first = side.all.processes.front();
  const bool has_jobs = side.runs.size() > 1 && side.runs.size() < side.all.processes.size();
  return cut_to(first.program, 32) + ", " +
         (first.job.empty() || side.all.is_mixed() ? "" : "job " + printable(first.job) + ", ") +
         (has_jobs ? format_count(side.runs.size()) + " runs, " : "") +
         counted(side.all.processes.size(), "process", "processes") + ", " +
         (first.device.empty() ? "" : cut_to(first.device, 32) + ", ") +
         std::string(mode_name(first.mode));
}

// What makes the times differ whatever the program does.
std::vector<std::string> cautions(const Side& before, const Side& after) {
  std::set<Mode> modes;
  std::set<std::string_view> devices, hosts[2];
  bool unfinished = false, failed = false;
  for (const Side* side : {&before, &after}) {
    for (const JobProcess& process : side->all.processes) {
      modes.insert(process.mode);
      if (!process.device.empty()) devices.insert(process.device);
      hosts[side == &after ? 1 : 0].insert(process.host);
      unfinished |= process.state != ProcessState::exited && !process.exit_status;
      failed |= process.exit_status.value_or(0) != 0;
    }
  }
  std::vector<std::string> notes;
  if (modes.size() > 1) notes.emplace_back("the modes differ, and so does cutrace's own cost");
  if (devices.size() > 1) notes.emplace_back("the GPUs differ");
  if (hosts[0] != hosts[1]) notes.emplace_back("the hosts differ");
  if (unfinished) notes.emplace_back("a process had not exited");
  if (failed) notes.emplace_back("a process exited with a status other than 0");
  if (!before.all.missing_ranks().empty() || !after.all.missing_ranks().empty()) {
    notes.emplace_back("a rank left no capture");
  }
  append(notes, budget_cautions(before, after));
  return notes;
}

std::string diff_text(const Side& before, const Side& after, const std::vector<Change>& changes,
                      bool all, const Style& style) {
  Lines lines = wrap("before: " + side_text(before), style);
  append(lines, wrap("after:  " + side_text(after), style));
  for (const std::string& note : cautions(before, after))
    append(lines, wrap("note: " + note, style));
  size_t counts[std::size(verdict_names)] = {};
  for (auto change = changes.begin(); change != changes.end();) {
    const std::string_view section = change->section;
    const bool is_per_step = (section == cause_section || section == line_section) &&
                             budget_basis(before, after) == BudgetBasis::step;
    Rows rows{{std::string(section) + (is_per_step ? ", in each step" : ""), "figure", "before",
               "after", "change"}};
    for (std::string_view named; change != changes.end() && change->section == section; ++change) {
      ++counts[change->is_real() ? Change::up : change->verdict];
      if (!all && !change->is_real() && !is_always_shown(*change)) continue;
      rows.push_back({std::exchange(named, change->name) == change->name ? "" : change->name,
                      std::string(change->figure), figure_text(*change, change->before, style),
                      figure_text(*change, change->after, style), change_text(*change)});
    }
    if (rows.size() == 1) continue;
    lines.emplace_back();
    append(lines, table(std::move(rows), style));
  }
  lines.emplace_back();
  append(lines, wrap(counted(counts[Change::up], "figure", "figures") + " changed, " +
                         format_count(counts[Change::same] + counts[Change::noise]) +
                         " the same or within noise, " + format_count(counts[Change::too_few]) +
                         " with too few samples to tell." + (all ? "" : " --all lists them."),
                     style));
  return joined(lines);
}

std::string diff_json(const Side& before, const Side& after, const std::vector<Change>& changes,
                      const std::optional<StepLimit>& limit) {
  constexpr const char* units[] = {"count", "ns", "bytes"};
  const Json figures = array_of(changes, [&](const Change& change) {
    return Json{{"section", change.section},        {"name", change.name},
                {"figure", change.figure},          {"unit", units[change.unit]},
                {"before", or_null(change.before)}, {"after", or_null(change.after)},
                {"changed", change.is_real()},      {"verdict", verdict_names[change.verdict]}};
  });
  const BudgetBasis basis = budget_basis(before, after);
  return json_text({{"schema", json_schema},
                    {"notes", cautions(before, after)},
                    {"budget_per", known_if(basis != BudgetBasis::none,
                                            basis == BudgetBasis::step ? "step" : "run")},
                    {"fail_over", limit ? limit->json() : Json()},
                    {"figures", figures}},
                   1) +
         '\n';
}

bool wants_json(const DiffOptions& options) {
  if (!options.format.empty()) return options.format == "json";
  const std::string ending = ending_of(options.output);
  if (ending == ".html" || ending == ".htm" || ending == ".csv") {
    throw UsageError("diff writes text or JSON, and so no " + ending + " file");
  }
  return ending == ".json";
}

}  // namespace

int diff(const DiffOptions& options) {
  const bool is_json = wants_json(options);
  Side before, after;
  int status = 0;
  std::string flaw;
  for (const auto& [path, side] : {std::pair(options.before, &before), {options.after, &after}}) {
    Inputs inputs({.paths = {path}, .binaries = options.binaries});
    inputs.each_analysis({}, [&inputs, &flaw, into = side](const Analysis& analysis) {
      if (!analysis.capture.problems.empty()) flaw = analysis.capture.path + ": it is damaged";
      into->add(analysis, inputs.member(analysis.capture.path));
    });
    status |= inputs.finish();
    if (flaw.empty()) flaw = inputs.what_is_missing();
  }
  if (before.all.processes.empty() || after.all.processes.empty()) return exit_failed;
  const std::vector<Change> changes = changes_between(before, after, options.noise_percent / 100);
  std::optional<StepLimit> limit;
  if (options.fail_over_percent) limit.emplace(before, after, *options.fail_over_percent, flaw);
  const bool is_stdout = Output::is_stdout(options.output);
  const Style style = output_style(is_stdout);
  Output output(options.output);
  if (is_json) {
    output << diff_json(before, after, changes, limit);
  } else {
    output << diff_text(before, after, changes, options.all, style);
    if (limit) output << "\n" << in_alphabet(limit->line(style), style) << "\n";
  }
  output.commit();
  if (!limit || limit->passes()) return status;
  // A build's log must say why it failed.
  if (!is_stdout) say(limit->line(style));
  return exit_failed;
}

}  // namespace cutrace
