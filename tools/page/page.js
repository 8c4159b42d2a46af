// The page's heading and sections, for the process that its address names.

let timeline, shownProcess, shownMissing;

const section = (id, title, ...content) =>
  element("section", { id, tabindex: -1 }, element("h2", null, title), content);
const figures = (charts) => element("div", { class: "figures" }, charts);
const sentenceCase = (text) => text[0].toUpperCase() + text.slice(1);
const stateName = (state, ending) => (state === ending.text ? state : `${state}, ${ending.text}`);
const askedFlags = () => Object.entries(data.asked).filter(([, time]) => time)
  .map(([flag, time]) => `--${flag} ${time}`).join(" ");

function limitsSentence({ limits }) {
  const origin = limits.late_ns > 0
    ? `the job's first CUDA call, ${formats.time(limits.late_ns)} before this process's` : "the first CUDA call";
  return `This report is limited to ${askedFlags()}, counted from ${origin}.`;
}

function timelineSection(page, places) {
  const { timeline: events, limits, events_held: held } = page;
  timeline = events.tracks.length > 0 ? new Timeline(events, places, limits, cardCurves(page.report)) : null;
  const extent = [limits && element("p", null, limitsSentence(page)),
    held && element("p", null, `The capture holds only ${held}.`)];
  if (!timeline) return section("timeline", "Timeline", extent, note("There are no events to show."));
  const button = (text, onclick) => element("button", { onclick }, text);
  const stateKeys = [colorKey("host", "running"), colorKey("alarm", "needs a lock or a core")];
  return section("timeline", "Timeline", extent,
    element("div", { class: "controls" },
      button("Zoom in", () => timeline.zoom(0.5)), button("Zoom out", () => timeline.zoom(2)), timeline.fitButton,
      button(limits || held ? "Everything" : "Whole run", () => timeline.show(timeline.first, timeline.last)),
      colorKey("call", "call"), colorKey("wait", "waiting or blocked"), colorKey("gpu", "GPU work"), colorKey("range", "NVTX range"),
      events.tracks.some(({ kind }) => kind === "state") && stateKeys,
      events.open.length > 0 && colorKey("faint", "had not returned")),
    element("div", { class: "tracks" }, timeline.canvas), timeline.status, timeline.wholeNames, timeline.stack,
    element("p", { class: "faint", id: "timeline-keys" },
      "Click or arrows: select. Enter: what it waited for. Wheel, + and -: zoom. F: fit. ",
      "Drag or Shift+arrow: pan. Home: all."),
    events.spans < events.events && note(`Of ${formats.count(events.events)} events, short neighbours are `,
      "merged and drawn pale. A page made with --from and --to shows each one."),
    events.tracks_left_out > 0 && note(`The ${events.tracks_left_out} quietest tracks are left out.`));
}

function latencySection({ report, latency, events_held: held }) {
  if (report.calls.length === 0) return section("latency", "Latency", note("No calls were recorded."));
  const charts = figures([]);
  const choose = (index) => {
    choice.value = index;
    charts.replaceChildren(...latencyCharts(report.calls[index], latency[index], held));
    return choice;
  };
  const choice = element("select", { onchange: () => choose(choice.value) },
    report.calls.map((call, index) => element("option", { value: index }, call.name)));
  const top = report.findings.find((finding) => finding.is_fault);
  const repeated = report.calls.findIndex((call) => call.count > 1);
  const blamed = callIndex(report, top?.call);
  choose(blamed >= 0 ? blamed : Math.max(repeated, 0));
  return Object.assign(section("latency", "Latency",
    element("label", { class: "controls" }, "Call", choice), charts), { choose });
}

// A section for each table that has something to say, with its charts. The rest are folded away.
function tableSections(page, drawn) {
  const charts = { "live-count": liveCountCharts(page.report), memory: memoryCharts(page), tensors: tensorCharts(page.report),
    card: cardCharts(page.report) };
  const tables = page.tables.filter(({ name, columns, rows, notes }) =>
    name !== "steps" && columns.length > 0 && rows.length + notes.length > 0);
  const isShown = (table) => table.is_notable || charts[table.name]?.length > 0;
  const folded = tables.filter((table) => !isShown(table));
  for (const table of tables) drawn[table.name] = drawTable(table.title, table);
  return [
    ...tables.filter(isShown).map((table) => section(table.name, table.title,
      charts[table.name]?.length > 0 && figures(charts[table.name]), drawn[table.name], linesHint(page, sitesIn(table)))),
    folded.length > 0 && section("more", "More tables", folded.map(({ name, title }) =>
      element("details", { id: name }, element("summary", null, title), drawn[name]))),
  ].filter(Boolean);
}

function budgetSections(page, places) {
  const { budget, tables } = page;
  if (!budget) return [];
  return [budgetSection(page),
    budget.steps?.groups.length > 0 && stepsSection(page, tables.find(({ name }) => name === "steps")),
    budget.flame.length > 0 && flameSection(page, places)];
}

function warningBox(label, lines) {
  return lines.length > 0 && element("div", { class: "warnings", role: "note", "aria-label": label },
    lines.map((line) => element("p", null, line)));
}

function heading(page, sections) {
  const { report } = page;
  const { ending, notices } = states[shownProcess];
  const { straggler } = shownJob();
  const facts = [processName(report), page.job_id && `job ${page.job_id}`,
    !merged && page.ranks > 1 && `one of ${formats.count(page.ranks)} ranks`, report.devices[0]?.name,
    report.devices.length > 1 && `${report.devices.length} GPUs`,
    report.counters ? "counters" : report.mode, stateName(report.state, ending),
    formats.time(report.duration_ns), `${formats.count(report.dropped)} ${report.dropped === 1 ? "record" : "records"} dropped`];
  const said = (isWarning) => notices.filter((notice) => notice.is_warning === isWarning)
    .map(({ text }) => `${sentenceCase(text)}.`);
  const pending = report.unfinished_launches.reduce((sum, group) => sum + group.count, 0);
  const unfinished = pending > 0 && [link("unfinished",
    `${formats.count(pending)} ${pending > 1 ? "launches" : "launch"} may not have finished`), "."];
  const absent = shownMissing &&
    `This page has no details of ${formats.label(shownMissing)}, so it shows ${processName(report)}.`;
  return element("header", null,
    element("h1", null, `cutrace: ${formats.label(report.command)}`),
    note(facts.filter(Boolean).join(" · ")),
    formats.label(report.command) !== report.command && opening("Whole command", report.command),
    merged && warningBox("Findings of the job", jobFindings()),
    warningBox("Why it failed", report.findings.filter((finding) => finding.is_failure).map(failureLine)),
    merged && warningBox("About the job", jobWarnings()),
    warningBox("About this process", [absent, ...said(true), unfinished].filter(Boolean)),
    said(false).map((text) => note(text)),
    page.limits && element("p", null, limitsSentence(page)),
    straggler && !shownJob().findings.some(({ id }) => id === "late-rank") && element("p", null, element("strong", null, "Straggler: "),
      processLink(straggler.index), `: ${straggler.reason}.`),
    merged && processChoice(),
    element("nav", { "aria-label": "Sections" }, sections.map((one) => link(one.id, one.firstChild.textContent))));
}

function showProcess() {
  const page = pages[shownProcess];
  const { report } = page;
  const tables = {};
  const ofTables = tableSections(page, tables);
  const places = new Places(page.places);
  const [tracks, latency] = [timelineSection(page, places), latencySection(page)];
  // What never ended explains everything else, so it comes first.
  const isUnfinished = ({ id }) => ["unfinished", "open-calls", "suspects", "holders"].includes(id);
  const hasFailed = report.findings.some((finding) => finding.is_failure);
  const findings = !report.counters && findingsSection(page, tables, latency);
  const withFlame = (one) => [one, one.id === "tensors" && page.tensors.length > 0 && tensorFlameSection(page, places),
    one.id === "kernel-lines" && sourceSection(page)];
  const sections = [hasFailed && findings, ...ofTables.filter(isUnfinished),
    ...(report.counters ? [] : [...budgetSections(page, places), !hasFailed && findings, tracks, latency]),
    ...ofTables.filter((one) => !isUnfinished(one)).flatMap(withFlame), merged && jobSection()].filter(Boolean);
  document.title = printable(`cutrace: ${formats.label(report.command)}`);
  document.querySelector("header").replaceWith(heading(page, sections));
  document.querySelector("main").replaceChildren(...sections);
}

function followAddress() {
  const { index, id, missing } = readAddress();
  const isOther = index !== shownProcess || missing !== shownMissing;
  const isFirst = shownProcess === undefined;
  [shownProcess, shownMissing] = [index, missing];
  if (isOther) showProcess();
  if (merged && !missing) history.replaceState(null, "", addressOf(id));
  const target = [...document.querySelectorAll("section")].find((one) => one.id === id);
  if (target) {
    target.scrollIntoView();
    target.focus();
  } else if (isOther && !isFirst) {
    document.querySelector("header select")?.focus();
    scrollTo(0, 0);
  }
}

followAddress();
addEventListener("hashchange", followAddress);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showProcess);
