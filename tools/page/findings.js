// A card for each finding, with links to its own event and rows. evidence_data.cpp chooses them.

function callIndex(report, name) {
  return report.calls.findIndex((call) => call.name === name || Object.hasOwn(call.seen_as, name));
}

function evidenceLinks(page, place, tables, latency) {
  const [finding, evidence] = [page.report.findings[place], page.evidence[place]];
  const span = page.timeline.pinned[place];
  const call = evidence.paging == null ? callIndex(page.report, finding.call) : -1;
  const rows = [["kernels", "The GPU work"], ["launches", "Its launches"],
    ["allocations", "The allocations"], ["paging", "The paging"]];
  const links = [
    span != null && link("timeline", "On the timeline", () => timeline.goTo(span)),
    call >= 0 && link("latency", `Latency of ${finding.call}`, () => latency.choose(call)),
    ...rows.map(([id, text]) => evidence[id] != null && link(id, text, () => tables[id].mark(evidence[id]))),
    finding.id === "managed-count" && link("live-count", "Latency against live count"),
    finding.id === "leak" && (finding.culprit === "tensors" ? link("tensors", "The tensors") : !finding.culprit && link("memory", "Live memory")),
  ].filter(Boolean);
  return links.length > 0 ? links : link("time", "Where the time went");
}

function whyNotOnTimeline(page, place) {
  if (page.timeline.pinned[place] != null) return null;
  return page.events_held && note(`Its event is gone: the capture holds only ${page.events_held}.`);
}

const failureLine = ({ id, site, summary }) => [link("findings", id), site && [" at ", code(site)], `: ${summary}`];

function findingCard(page, place, tables, latency) {
  const [finding, evidence] = [page.report.findings[place], page.evidence[place]];
  const where = [
    finding.after_site && [finding.site ? "between " : "after ", code(finding.after_site), " "],
    finding.site && [finding.after_site ? "and " : "at ", code(finding.site), " "],
    evidence.function && ["in ", code(evidence.function), " "],
    finding.own_site && ["called from ", code(finding.own_site), " "],
    finding.range && ["in NVTX range ", code(finding.range), " "],
    finding.related.map((related) => [`· ${related.role} at `, code(related.site), " "]),
  ];
  const said = `${finding.summary} ${finding.advice}`;
  const cut = [...evidence.named, ...finding.culprit_kernels.map((kernel) => kernel.name)]
    .filter((name) => !said.includes(printable(name)));
  const isCut = evidence.function && evidence.function !== printable(finding.function);
  return element("article", { class: `finding${finding.is_fault ? "" : " minor"}${finding.is_startup ? " startup" : ""}` },
    element("h3", null, finding.id,
      element("span", { class: "faint" }, `${finding.time_ns > 0 ? ` · ${formats.time(finding.time_ns)}` : ""} · ${finding.confidence}`)),
    element("p", null, finding.summary, finding.covers < 1 && ` This covers ${page.events_held}.`),
    finding.details.length > 0 && element("ul", null, finding.details.map((row) => element("li", null, row))),
    element("p", null, finding.advice, finding.gain && [" ", element("strong", null, finding.gain)]),
    finding.command && element("p", null, element("code", null, finding.command)),
    note(where),
    cut.length > 0 && opening("Whole name of the GPU work", ...cut),
    isCut && opening("Whole name of the function", finding.function),
    element("nav", { "aria-label": `Evidence for ${finding.id}` }, evidenceLinks(page, place, tables, latency)),
    whyNotOnTimeline(page, place));
}

function findingsSection(page, tables, latency) {
  const { findings } = page.report;
  const { summary } = page.report.verdict;
  return section("findings", "Findings",
    summary && element("p", { class: "verdict" }, summary),
    !summary && findings.every((finding) => finding.is_startup) && note("None beyond start-up."),
    findings.map((_, place) => findingCard(page, place, tables, latency)),
    linesHint(page, findings.flatMap((finding) => [finding, ...finding.related]).map(({ site }) => site)));
}
