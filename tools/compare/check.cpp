// Every rule must hold in every process, and one that cannot be judged does not pass.
#include "tools/common/inputs.hpp"
#include "tools/common/job.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/compare/rule.hpp"
#include "tools/ranks/between_ranks.hpp"

namespace cutrace {
namespace {

// What is known of one process, whatever the rule.
struct Standing {
  Standing() = default;
  Standing(const Analysis& analysis, const Member& member, const CheckOptions& options) {
    const Capture& capture = analysis.capture;
    const bool is_running = capture.state == ProcessState::running;
    const std::string failure = failure_of(capture);
    const Ref window = capture.header.window.description;
    is_bystander = member.is_bystander;
    may_end_early = is_running ? options.allow_running : options.allow_crash;
    if (!capture.problems.empty()) {
      flaw = "it is damaged";
    } else if (!failure.empty() && !options.allow_crash) {
      flaw = "the process " + failure + "; --allow-crash judges what was recorded";
    } else if (is_running && !options.allow_running) {
      flaw = "the process is still running; --allow-running judges it so far";
    } else if (window != 0 && analysis.split.span_ns == 0 && !capture.has_flag(flag_counters) &&
               !is_bystander) {
      flaw = "nothing was recorded, because recording was limited to calls " +
             cut_to(capture.text(window), 200);
    }
    is_partial = !flaw.empty() && (!capture.problems.empty() || failure.empty());
    is_partial |= is_bystander;
  }

  std::string flaw;  // why no limit can pass
  bool is_bystander = false, may_end_early = false;
  bool is_partial = false;  // so that a count that is too low says nothing
};

class Verdict {
 public:
  explicit Verdict(const std::string& limit) : rule_(limit) {}

  bool is_between_ranks() const { return is_about(collective_hang_id) || is_about(late_rank_id); }
  bool is_about(std::string_view finding) const {
    return rule_.figure().subject == Figure::findings && rule_.figure().metric == finding;
  }

  // What only all of a job's processes together can show.
  void take(const Job& job, std::span<const RanksFinding> findings) {
    for (const RanksFinding& found : findings) {
      if (!is_about(found.id) && !is_about("all")) continue;
      return take({.value = 1}, job.processes[found.process].file, {});
    }
    if (!is_between_ranks() || job.processes.empty()) return;
    const bool can_judge = !communicators_of(job).empty();
    take({.value = 0, .lack = can_judge ? "" : "it takes the collectives of two ranks or more"},
         job.processes.front().file, {});
  }

  void take(const Analysis& analysis, const Standing& standing) {
    if (is_between_ranks()) return take(Reading{}, analysis.capture.path, standing);
    for (Reading& reading : read_figure(rule_.figure(), analysis, standing.may_end_early)) {
      if (reading.value && reading.at_most) {
        if (rule_.is_settled(*reading.value, *reading.at_most)) {
          reading.lack.clear();
        } else {
          reading.value.reset();
        }
      }
      take(reading, analysis.capture.path, standing);
    }
  }

  void take(const Reading& reading, const std::string& file, const Standing& standing) {
    names_something_ |= reading.names_something || !standing.flaw.empty();
    if (!standing.flaw.empty()) doubt(file + ": " + standing.flaw);

    const bool lacks = !reading.lack.empty();
    const bool holds = reading.value && rule_.holds(*reading.value);
    const bool grows = rule_.figure().only_grows();
    const bool could_turn = !reading.value || !grows || rule_.could_turn(*reading.value);
    // A figure that can move either way breaks a limit as it stands.
    const bool breaks =
        reading.value && !holds && !((lacks || standing.is_partial) && grows && could_turn);
    // The work is not a bystander's to do, so only what it did itself can count against it.
    if (standing.is_bystander && !breaks) return;
    if (lacks && could_turn) doubt(file + ": " + reading.lack);
    if (!reading.value || (!holds && !breaks)) return;

    const bool first_of_its_sort = holds ? judged_ == 0 : broken_ == 0;
    if (first_of_its_sort || (holds == (broken_ == 0) && rule_.is_worse(*reading.value, worst_))) {
      worst_ = *reading.value;
      worst_file_ = file;
      worst_parts_ = reading.parts;
    }
    if (!reading.remark.empty()) remark_ = reading.remark;
    ++judged_;
    broken_ += holds ? 0 : 1;
  }

  void doubt(const std::string& why) {
    if (doubt_.empty()) doubt_ = why;
  }

  void refuse_unknown_name() const {
    if (names_something_) return;
    throw UsageError("the rule '" + rule_.text() + "' names " + rule_.figure().name +
                     ", which is no call or kernel of these captures" +
                     (doubt_.empty() ? "" : ", or a call that only full mode sees") +
                     "; cutrace report lists them");
  }

  bool passes() const { return broken_ == 0 && judged_ > 0 && doubt_.empty(); }

  std::string line(const Style& style) const {
    const std::string start = printable(rule_.text()) + ": ";
    const std::string figure = "it is " + rule_.format(worst_, style) + parts_text();
    if (passes()) {
      return "ok      " + start + figure + (judged_ > 1 ? " at worst" : "") +
             (remark_.empty() ? "" : "; " + remark_);
    }
    if (broken_ == 0) {
      return emphasised("unknown", style) + ' ' + start + printable(reason());
    }
    return emphasised("BROKEN ", style) + ' ' + start + figure + " in " + printable(worst_file_) +
           (broken_ > 1 ? ", and broken in " + format_count(broken_ - 1) + " more" : "");
  }

  Json json() const {
    const bool is_judged = passes() || broken_ > 0;
    return {{"rule", rule_.text()},
            {"verdict", passes()    ? "ok"
                        : is_judged ? "broken"
                                    : "unknown"},
            {"unit", rule_.unit_name()},
            {"value", is_judged ? rule_.json(worst_) : Json()},
            {"file", known_if(is_judged, worst_file_)},
            {"parts", is_judged ? Json(worst_parts_) : Json::array()},
            {"broken", broken_},
            {"reason", or_null(!is_judged ? reason()
                               : passes() ? remark_
                                          : "")}};
  }

 private:
  std::string reason() const {
    return doubt_.empty() ? rule_.figure().name + " has no such figure here" : doubt_;
  }

  // What went into the figure, where the rule's name does not say it.
  std::string parts_text() const {
    const Figure& figure = rule_.figure();
    if (figure.subject == Figure::kernel) {
      return worst_parts_.size() > 1 ? " over " + format_count(worst_parts_.size()) + " kernels"
                                     : "";
    }
    std::string names;
    for (const std::string& part : worst_parts_) names += (names.empty() ? "" : ", ") + part;
    if (names.empty() || lower_case(names) == lower_case(figure.name)) return {};
    if (figure.subject != Figure::call) return " on " + names;
    return " (as " + printable(names) + ')';
  }

  Rule rule_;
  bool names_something_ = false;
  size_t judged_ = 0, broken_ = 0;
  uint64_t worst_ = 0;
  std::set<std::string> worst_parts_;
  std::string worst_file_, doubt_, remark_;
};

}  // namespace

int check(const CheckOptions& options) {
  std::vector<Verdict> verdicts(options.limits.begin(), options.limits.end());
  InputOptions input = options.input;
  input.newest_brings_its_job = true;
  Inputs inputs(input);
  size_t read = 0;
  for (const Inputs::Members members : inputs.jobs()) {
    Job job;
    read += inputs.each_analysis(members, {}, [&](const Analysis& analysis) {
      const Standing standing(analysis, inputs.member(analysis.capture.path), options);
      for (Verdict& verdict : verdicts) verdict.take(analysis, standing);
      job.add(analysis);
    });
    const std::vector<RanksFinding> findings = findings_between_ranks(job, {});
    for (Verdict& verdict : verdicts) verdict.take(job, findings);
  }
  int status = inputs.finish();
  if (read == 0) return status;

  const Style style = output_style();
  const std::string missing = inputs.what_is_missing();
  Output output("");
  for (Verdict& verdict : verdicts) {
    if (missing.empty()) verdict.refuse_unknown_name();
    verdict.doubt(missing);
    if (!verdict.passes()) status = exit_failed;
  }
  if (options.format == "json") {
    const Json rules = array_of(verdicts, [](const Verdict& verdict) { return verdict.json(); });
    output << json_text({{"schema", json_schema}, {"passed", status == 0}, {"rules", rules}}, 1)
           << "\n";
  } else {
    for (const Verdict& verdict : verdicts)
      output << in_alphabet(verdict.line(style), style) << "\n";
  }
  output.commit();
  return status;
}

}  // namespace cutrace
