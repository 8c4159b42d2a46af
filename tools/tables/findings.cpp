#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

constexpr size_t max_lines_under_finding = 8;

Json stack_json(const Analysis& analysis, Ref stack) {
  return array_of(analysis.locator.frames(stack), [](const Frame& frame) {
    return Json{{"function", or_null(frame.function)},
                {"file", or_null(frame.file)},
                {"line", known_if(!frame.file.empty(), frame.line)},
                {"module", or_null(frame.module)},
                {"offset", known_if(!frame.module.empty(), frame.offset)}};
  });
}

// People get sentences, or on the page cards, so no column has a heading.
Table finding_rows(const Analysis& analysis, const View& view) {
  const Capture& capture = analysis.capture;
  TableOf table(analysis.findings, view);
  table.add({Type::text, "id"}, &Finding::id);
  table.add({Type::text, "confidence"},
            [](const Finding& finding) { return confidence_name(!finding.measured); });
  table.add({Type::text, "call"}, &Finding::call);
  table.add({Type::time, "time_ns"}, &Finding::time_ns);
  table.add({Type::work, "culprit"}, [&](const Finding& finding) {
    return finding.culprit != 0 ? work_name(capture, finding.culprit)
                                : or_null(finding.other_culprit);
  });
  table.add({Type::nested, "culprit_kernels"}, [&](const Finding& finding) {
    return members_json(capture, capture.work(finding.culprit));
  });
  table.add_place(analysis, "", &Finding::site);
  table.add({Type::prose, "summary"}, &Finding::summary);
  table.add({Type::prose, "advice"}, &Finding::advice);
  table.add({Type::time, "gain_ns"}, &Finding::gain_ns);
  table.add({Type::flag, "gain_is_bound", "", not_in_csv}, &Finding::gain_is_bound);
  table.add({Type::prose, "gain", "", not_in_csv},
            [](const Finding& finding) { return or_null(finding.gain); });
  table.add({Type::time, "claimed_ns"}, &Finding::claimed_ns);
  table.add({Type::site, "after_site", "", not_in_csv}, [&](const Finding& finding) {
    return or_null(analysis.locator.at(finding.after).text);
  });
  table.add({Type::flag, "is_fault", "", not_in_csv}, &Finding::is_fault);
  table.add({Type::flag, "is_failure", "", not_in_csv}, &Finding::is_failure);
  table.add({Type::nested, "details"}, &Finding::details);
  table.add({Type::prose, "command", "", not_in_csv},
            [](const Finding& finding) { return or_null(finding.command); });
  table.add({Type::flag, "in_warm_up", "", not_in_csv}, &Finding::in_warm_up);
  table.add({Type::nested, "evidence"},
            [](const Finding& finding) { return figures_json(finding.figures); });
  table.add({Type::flag, "is_startup", "", not_in_csv}, &Finding::is_startup);
  table.add({Type::id, "device", "", not_in_csv}, [](const Finding& finding) {
    return finding.device && *finding.device != no_device ? Json(*finding.device) : Json();
  });
  table.add({Type::share, "covers", "", not_in_csv}, [&](const Finding& finding) {
    return finding.from_events ? analysis.event_share() : 1;
  });
  table.add({Type::nested, "related"}, [&](const Finding& finding) {
    return array_of(finding.related, [&](const RelatedSite& related) {
      return Json{{"role", related.role}, {"site", analysis.locator.at(related.stack).text}};
    });
  });
  table.add({Type::nested, "stack"},
            [&](const Finding& finding) { return stack_json(analysis, finding.site.stack); });
  return table;
}

Lines caller_lines(const Analysis& analysis, Ref stack) {
  const std::vector<Frame> frames = analysis.locator.telling_frames(stack);
  const size_t shown = std::min(frames.size(), max_lines_under_finding);
  Lines lines;
  for (const Frame& frame : std::span(frames).first(shown)) {
    const std::string site = "    " + cut_site(frame.text(), 48);
    const size_t room = std::max<size_t>(minus(analysis.style.width, columns_of(site) + 2), 16);
    lines.push_back(site +
                    (frame.function.empty() ? "" : "  " + shorten_name(frame.function, room)));
  }
  if (shown < frames.size()) {
    lines.push_back("    ... and " + format_count(frames.size() - shown) + " more: --format json");
  }
  return lines;
}

Lines member_lines(const Analysis& analysis, const Work& graph, bool whole) {
  const size_t shown = std::min(graph.members.size(), whole ? SIZE_MAX : max_lines_under_finding);
  Lines lines;
  for (const GraphMember& member : std::span(graph.members).first(shown)) {
    lines.push_back("    " + format_count(member.nodes) + " x " +
                    analysis.describe(member.kernel, analysis.style.width - 16));
  }
  if (shown < graph.members.size()) {
    lines.push_back("    " + more_rows(graph.members.size() - shown, "findings"));
  }
  return lines;
}

Lines findings_text(const Analysis& analysis, const View& view) {
  Lines lines = health_lines(analysis);
  for (const Finding& finding : analysis.findings) {
    // The heading has a line for start-up, and failures come right after it.
    if ((finding.is_startup || finding.is_failure) && !view.whole) continue;
    if (!lines.empty()) lines.emplace_back();
    append(lines, finding_lines(analysis, finding));
    if (view.whole) append(lines, caller_lines(analysis, finding.site.stack));
    append(lines, member_lines(analysis, analysis.capture.work(finding.culprit), view.whole));
  }
  return lines.empty() && analysis.faults == 0 ? Lines{"No findings."} : lines;
}

}  // namespace

Json figures_json(std::span<const NamedFigure> figures) {
  Json json = Json::object();
  for (const auto& [name, value] : figures) {
    json[std::string(name)] = std::visit([](auto number) { return Json(number); }, value);
  }
  return json;
}

const TableKind findings_table{.name = "findings",
                               .title = "Findings",
                               .key = "findings",
                               .rows = finding_rows,
                               .text = findings_text};

}  // namespace cutrace
