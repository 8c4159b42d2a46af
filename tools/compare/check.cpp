// Every limit must hold in every process, and one that cannot be judged does not pass.
#include "tools/common/inputs.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/compare/rule.hpp"

namespace cutrace {
namespace {

struct Verdict {
  Rule rule;
  bool names_something = false;
  size_t judged = 0, broken = 0;
  uint64_t worst = 0;
  std::string worst_file{}, problem{};

  void take(const Analysis& analysis) {
    const Capture& capture = analysis.capture;
    const Reading reading = rule.read(analysis);
    names_something |= reading.names_something;
    const std::string why = capture.problems.empty() ? reading.problem : "it is damaged";
    if (!why.empty() && problem.empty()) problem = capture.path + ": " + why;
    if (!why.empty() || !reading.value) return;
    const bool holds = rule.holds(*reading.value);
    const bool first_of_its_sort = holds ? judged == 0 : broken == 0;
    if (first_of_its_sort || (holds == (broken == 0) && rule.is_worse(*reading.value, worst))) {
      worst = *reading.value;
      worst_file = capture.path;
    }
    ++judged;
    broken += holds ? 0 : 1;
  }

  bool passes() const { return broken == 0 && judged > 0 && problem.empty(); }

  std::string line(const Style& style) const {
    const std::string start = printable(rule.text()) + ": ";
    const std::string figure = "it is " + rule.format(worst, style);
    if (passes()) return "ok      " + start + figure + (judged > 1 ? " at worst" : "");
    if (broken == 0) {
      return emphasised("unknown", style) + ' ' + start +
             printable(problem.empty() ? rule.name() + " has no such figure here" : problem);
    }
    return emphasised("BROKEN ", style) + ' ' + start + figure + " in " + printable(worst_file) +
           (broken > 1 ? ", and broken in " + format_count(broken - 1) + " more" : "");
  }
};

}  // namespace

int check(const CheckOptions& options) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(options.limits.size());
  for (const std::string& limit : options.limits) verdicts.push_back({Rule(limit)});
  Inputs inputs(options.input);
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    for (Verdict& verdict : verdicts) verdict.take(analysis);
  });
  int status = inputs.finish();
  if (read == 0) return status;

  const Style style = output_style();
  Output output("");
  for (const Verdict& verdict : verdicts) {
    if (!verdict.names_something && verdict.problem.empty()) {
      throw UsageError("the limit '" + verdict.rule.text() + "' names " + verdict.rule.name() +
                       ", which is no call or kernel of these captures; cutrace report lists them");
    }
    output << in_alphabet(verdict.line(style), style) << "\n";
    if (!verdict.passes()) status = exit_failed;
  }
  output.commit();
  return status;
}

}  // namespace cutrace
