#include "tools/report/job_findings.hpp"

#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Lines summed_finding_lines(const Job& job, const Style& style, bool of_failures, size_t most) {
  Lines lines;
  for (const auto* entry : ranked(job.findings, finding_worth)) {
    const JobFinding& finding = entry->second;
    if (finding.is_failure != of_failures) continue;
    if (most-- == 0) break;
    append(lines, wrap(entry->first.first + " in " + format_count(finding.processes) + " of " +
                           format_count(job.processes.size()) +
                           (of_failures ? ", as in " : ", longest in ") +
                           job.processes[finding.longest_in].label() +
                           (finding.site.empty() ? "" : " at " + printable(finding.site)) + ": " +
                           finding.summary,
                       style));
  }
  return lines;
}

Json ranks_finding_json(const Job& job, size_t first_index, const RanksFinding& found) {
  return {{"id", found.id},
          {"call", ""},
          {"count", found.ranks.size()},
          {"time_ns", found.time_ns},
          {"gain_ns", or_null(found.gain_ns)},
          {"longest_in", identity_json(job, first_index, found.process)},
          {"is_failure", found.id == collective_hang_id},
          {"site", or_null(found.site)},
          {"summary", found.summary},
          {"advice", found.advice},
          {"confidence", confidence_name(!found.measured)},
          {"ranks", found.ranks},
          {"evidence", figures_json(found.figures)}};
}

}  // namespace

Lines leading_finding_lines(const Job& job, const Style& style) {
  Lines lines = summed_finding_lines(job, style, true, SIZE_MAX);
  for (const RanksFinding& found : findings_between_ranks(job, style)) {
    append(lines, wrap(std::string(found.id) + (found.measured ? ": " : " (likely): ") +
                           found.summary + ' ' + found.advice,
                       style));
  }
  return lines;
}

Lines other_finding_lines(const Job& job, const Style& style, size_t most) {
  return summed_finding_lines(job, style, false, most);
}

Json identity_json(const Job& job, size_t first_index, size_t process) {
  const JobProcess& one = job.processes[process];
  return {{"index", first_index + process},
          {"pid", one.pid},
          {"host", one.host},
          {"job", or_null(one.job)},
          {"rank", or_null(one.rank)}};
}

Json job_findings_json(const Job& job, size_t first_index) {
  Json json = Json::array();
  const auto add_summed = [&](bool of_failures) {
    for (const auto* entry : ranked(job.findings, finding_worth)) {
      const JobFinding& finding = entry->second;
      if (finding.is_failure != of_failures) continue;
      json.push_back({{"id", entry->first.first},
                      {"call", entry->first.second},
                      {"count", finding.processes},
                      {"time_ns", finding.time_ns},
                      {"gain_ns", or_null(finding.gain_ns)},
                      {"longest_in", identity_json(job, first_index, finding.longest_in)},
                      {"is_failure", finding.is_failure},
                      {"site", or_null(finding.site)},
                      {"summary", finding.summary}});
    }
  };
  add_summed(true);
  for (const RanksFinding& found : findings_between_ranks(job, {})) {
    json.push_back(ranks_finding_json(job, first_index, found));
  }
  add_summed(false);
  return json;
}

}  // namespace cutrace
