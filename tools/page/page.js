// The sections of the page, and the links from each finding to its evidence.

const { merged, pages } = JSON.parse(document.getElementById("data").textContent);
let timeline;

const section = (id, title, ...content) =>
  element("section", { id, tabindex: -1 }, element("h2", null, title), content);
const figures = (charts) => element("div", { class: "figures" }, charts);
const link = (id, text, onclick) => element("a", { href: `#${id}`, ...(onclick && { onclick }) }, text);
const processName = ({ rank, pid, host }) => `${rank == null ? "" : `rank ${rank}, `}pid ${pid} on ${host}`;
const times = (...names) => names.map((name) => [name, "time", `${name}_ns`]);
const tableOf = (label, rows, columns) =>
  rows.length > 0 ? sortableTable(label, rows, columns) : note("None were recorded.");

function timelineSection({ timeline: data, report }) {
  timeline = data.tracks.length > 0 ? new Timeline(data) : null;
  if (!timeline) return section("timeline", "Timeline", note("There are no events to show."));
  const button = (text, onclick) => element("button", { onclick }, text);
  const key = (color, text) => element("span", { class: "key", style: `--key: var(--${color})` }, text);
  return section("timeline", "Timeline",
    element("div", { class: "controls" },
      button("Zoom in", () => timeline.zoom(0.5)), button("Zoom out", () => timeline.zoom(2)),
      button("Whole run", () => timeline.show(timeline.first, timeline.last)),
      key("call", "call"), key("wait", "waiting"), key("gpu", "GPU work"), key("range", "NVTX range")),
    element("div", { class: "tracks" }, timeline.canvas), timeline.status,
    element("p", { class: "faint", id: "timeline-keys" },
      "Click or arrows: select. Enter: what it waited for. Wheel, + and -: zoom. F: fit. ",
      "Drag or Shift+arrow: pan. Home: all."),
    report.event_share < 1 && note(`It covers the last ${formats.share(report.event_share)} of the run.`),
    data.spans < data.events && note(`Of ${formats.count(data.events)} events, short neighbours are `,
      "merged and drawn pale. A page made with --from and --to shows each one."),
    data.tracks_left_out > 0 && note(`The ${data.tracks_left_out} quietest tracks are left out.`));
}

function latencySection({ report, latency }) {
  if (report.calls.length === 0) return section("latency", "Latency", note("No calls were recorded."));
  const charts = figures([]);
  const choose = (index) => {
    choice.value = index;
    charts.replaceChildren(...latencyCharts(report, report.calls[index], latency[index]));
  };
  const choice = element("select", { onchange: () => choose(choice.value) },
    report.calls.map((call, index) => element("option", { value: index }, call.name)));
  const top = report.findings.find((finding) => !finding.is_startup);
  const repeated = report.calls.findIndex((call) => call.count > 1);
  const blamed = callIndex(report, top?.call);
  choose(blamed >= 0 ? blamed : Math.max(repeated, 0));
  return Object.assign(section("latency", "Latency",
    element("label", { class: "controls" }, "Call", choice), charts), { choose });
}

function callIndex(report, name) {
  return report.calls.findIndex((call) => call.name === name || Object.hasOwn(call.seen_as, name));
}

function makeTables(report) {
  const count = ["count", "count", "count"];
  const mean = ["mean", "time", (row) => row.total_ns / row.count];
  const site = ["site", "name", (row) => row.site ?? "(unknown)"];
  const sizes = (key) => (row) => row[key]?.join("x").replace(/(x1)+$/, "");
  const { time } = report;
  const parts = [["start-up", time.startup_ns], ["waiting for the GPU", time.waiting_ns],
    ["copying", time.copying_ns], ["allocating", time.allocating_ns], ["launching", time.launching_ns],
    ["other", time.other_ns], ["the tracer", time.tracer_ns]];
  return {
    time: tableOf("Time in CUDA calls", parts,
      [["part", "text", 0], ["time", "time", 1], ["share", "share", (row) => row[1] / time.total_ns || 0]]),
    calls: tableOf("Calls", report.calls, [["call", "name", "name"], count, ["errors", "count", "errors"],
      ...times("total", "min", "p50", "p90", "p99", "max"), ["waiting", "time", "wait_ns"]]),
    kernels: tableOf("GPU work",
      [...report.kernels, ...report.graphs, ...report.transfers].sort((a, b) => b.total_ns - a.total_ns),
      [["name", "name", "name"], count, ...times("total", "min"), mean, ...times("max")]),
    allocations: tableOf("Allocations", report.allocations, [site, ["call", "text", "call"],
      ["kind", "text", "kind"], ["allocations", "count", "allocations"], ["live", "count", "live"],
      ["live size", "bytes", "live_bytes"], ["oldest", "time", "max_age_ns"]]),
    paging: tableOf("Paging", report.paging.allocations, [site, ["GPU faults", "count", "gpu_faults"],
      ["CPU faults", "count", "cpu_faults"], ["faulting", "time", "fault_ns"],
      ["to the GPU", "bytes", "to_device_bytes"], ["to the host", "bytes", "to_host_bytes"]]),
    launches: tableOf("Launches", report.launches, [["kernel", "name", "name"], count, ...times("total"),
      ["grid", "text", sizes("grid")], ["block", "text", sizes("block")], ["cluster", "text", sizes("cluster")],
      ["registers", "count", "registers"],
      ["shared", "bytes", (row) => row.static_shared_bytes + row.dynamic_shared_bytes],
      ["SMs", "text", (row) => row.multiprocessors && `${row.multiprocessors}${row.green_context ? ", green" : ""}`],
      ["waves", "ratio", "waves_per_sm"], ["occupancy", "percent", "occupancy_percent"],
      ["limited by", "text", "limited_by"], ["queued", "time", "mean_queued_ns"]]),
    counters: tableOf("Counters", report.counters ?? [], [["launch", "count", "launch"], ["kernel", "name", "name"],
      ["verdict", "label", (row) => row.verdict ?? row.problem],
      ...["compute", "memory", "DRAM", "L2", "L1", "occupancy"]
        .map((name) => [name, "percent", `${name.toLowerCase()}_percent`]),
      ["cycles", "count", "cycles"], ...times("duration")]),
    ranges: tableOf("NVTX ranges", report.ranges,
      [["name", "label", "name"], ["style", "text", "style"], count, ...times("total", "min", "max")]),
  };
}

function evidence(finding, report, tables, latency) {
  const links = [];
  const index = callIndex(report, finding.call);
  const names = Object.keys(report.calls[index]?.seen_as ?? {}).map(printable);
  const span = timeline?.longest(index >= 0 ? names : [printable(finding.culprit ?? "")]) ?? -1;
  if (span >= 0) {
    links.push(link("timeline", "On the timeline", () => {
      timeline.select(span);
      timeline.zoomTo(span);
    }));
  }
  if (index >= 0) links.push(link("latency", `Latency of ${finding.call}`, () => latency.choose(index)));
  const sites = [finding.site, ...finding.related.map((related) => related.site)];
  for (const [id, text, rows, test] of [
    ["kernels", "The GPU work", [...report.kernels, ...report.graphs, ...report.transfers],
      (row) => row.name === finding.culprit],
    ["launches", "Its launches", report.launches, (row) => row.name === finding.culprit],
    ["allocations", "The allocations", report.allocations, (row) => row.site && sites.includes(row.site)],
    ["paging", "The paging", report.paging.allocations, (row) => row.site && sites.includes(row.site)],
  ]) {
    if (rows.some(test)) links.push(link(id, text, () => tables[id].mark(test)));
  }
  if (finding.id === "managed-count") links.push(link("live-count", "Latency against live count"));
  if (finding.id === "leak") links.push(link("memory", "Live memory"));
  return links.length > 0 ? links : link("time", "Where the time went");
}

function findingCard(finding, report, tables, latency) {
  const code = (text) => element("code", null, text);
  const where = [
    finding.site && ["at ", code(finding.site), " "],
    finding.function && ["in ", code(shortName(finding.function, 60)), " "],
    finding.range && ["in NVTX range ", code(finding.range), " "],
    finding.related.map((related) => [`· ${related.role} at `, code(related.site), " "]),
  ];
  return element("article", { class: finding.is_startup ? "finding startup" : "finding" },
    element("h3", null, finding.id,
      element("span", { class: "faint" }, ` · ${formats.time(finding.time_ns)} · ${finding.confidence}`)),
    element("p", null, finding.summary,
      finding.covers < 1 && ` This covers the last ${formats.share(finding.covers)} of the run.`),
    element("p", null, finding.advice), note(where),
    element("nav", { "aria-label": `Evidence for ${finding.id}` }, evidence(finding, report, tables, latency)));
}

function jobSection() {
  const open = (row) => row.index in pages
    ? link("findings", processName(row), () => showProcess(row.index))
    : processName(row);
  return section("processes", `All ${merged.overview.length} processes`,
    merged.missing_ranks.length > 0 && note(`No capture for ranks: ${merged.missing_ranks.slice(0, 64).join(", ")}`),
    sortableTable("Processes", merged.overview, [["process", "text", open], ["state", "text", "state"],
      ["run", "time", "run_ns"], ["in CUDA", "time", "in_cuda_ns"], ["waiting", "time", "waiting_ns"],
      ["GPU busy", "time", "gpu_busy_ns"], ["top finding", "text", "top_finding"]]),
    Object.keys(pages).length < merged.overview.length &&
      note("Only the linked ones are in this page. Report on another's capture to see it."),
    element("h2", null, "Calls, merged"),
    tableOf("Calls, merged", merged.calls,
      [["call", "name", "name"], ["count", "count", "count"], ...times("total", "p50", "p99", "max")]),
    element("h2", null, "GPU work, merged"),
    tableOf("GPU work, merged", merged.gpu_work,
      [["name", "name", "name"], ["count", "count", "count"], ...times("total", "min", "max")]));
}

function heading(report, index, sections) {
  const facts = [processName(report), report.devices[0]?.name, report.counters ? "counters" : report.mode, report.state,
    formats.time(report.duration_ns), `${formats.count(report.dropped)} dropped`];
  const chosen = (event) => {
    showProcess(Number(event.target.value));
    document.querySelector("header select").focus();
  };
  return element("header", null,
    element("h1", null, `cutrace: ${formats.label(report.command)}`),
    note(facts.filter(Boolean).join(" · ")),
    report.mode_reason && note(`${report.counters ? "No counters" : "Light"}, because ${report.mode_reason}`),
    report.attached && note("An attached window: allocations from before it are unknown."),
    report.window && note(`Recorded ${report.window.limit}`),
    report.problems.map((problem) => note(`Incomplete: ${problem}`)),
    report.open_calls.map((open) => note(`Thread ${open.thread} had not returned from ${open.name}.`)),
    merged?.straggler && element("p", null, element("strong", null, "Straggler: "),
      `${processName(merged.straggler)}: ${merged.straggler.reason}.`),
    merged && element("label", { class: "controls" }, "Process", element("select", { onchange: chosen },
      Object.keys(pages).map((key) => element("option",
        { value: key, selected: Number(key) === index ? "" : null }, processName(pages[key].report))))),
    element("nav", { "aria-label": "Sections" }, sections.map((one) => link(one.id, one.firstChild.textContent))));
}

function showProcess(index) {
  const page = pages[index];
  const { report } = page;
  const tables = makeTables(report);
  const [tracks, latency] = [timelineSection(page), latencySection(page)];
  const [counts, memory] = [liveCountCharts(report), memoryCharts(report)];
  // Every program has a start-up, so that never comes first.
  const findings = [...report.findings].sort((a, b) => a.is_startup - b.is_startup);
  const sections = report.counters ? [section("counters", "Counters", tables.counters)] : [
    section("findings", "Findings",
      findings.every((finding) => finding.is_startup) && note("None beyond start-up."),
      findings.map((finding) => findingCard(finding, report, tables, latency))),
    tracks,
    latency,
    counts.length > 0 && section("live-count", "Live count", figures(counts)),
    memory.length > 0 && section("memory", "Memory", figures(memory)),
    section("time", "Where the time went", tables.time),
    section("calls", "Calls", tables.calls),
    section("kernels", "GPU work", tables.kernels),
    report.launches.length > 0 && section("launches", "Launches", tables.launches),
    section("allocations", "Allocations", tables.allocations),
    report.paging.allocations.length > 0 && section("paging", "Paging", tables.paging),
    report.ranges.length > 0 && section("ranges", "NVTX ranges", tables.ranges),
    merged && jobSection(),
  ].filter(Boolean);
  document.title = printable(`cutrace: ${formats.label(report.command)}`);
  document.querySelector("header").replaceWith(heading(report, index, sections));
  document.querySelector("main").replaceChildren(...sections);
  shownProcess = index;
}

let shownProcess = merged?.straggler?.index ?? 0;
showProcess(shownProcess);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => showProcess(shownProcess));
