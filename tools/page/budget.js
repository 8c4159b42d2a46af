// The answer, and each GPU's time by cause and by line.

// Causes with one remedy share a colour. A cause that is not here is a kind of CUDA call.
const causeColors = {
  busy: "gpu", "host-work": "host", compiling: "host", "python-gc": "host", "host-blocked": "wait",
  "gil-wait": "alarm", "cpu-starved": "alarm", queued: "faint", tracer: "faint", unexplained: "faint",
};
const causes = data.causes.map((cause) => ({ ...cause, color: causeColors[cause.id] ?? "call" }));
const colorKey = (color, ...text) => element("span", { class: "key", style: `--key: var(--${color})` }, text);

function causeBar({ time_ns: times }) {
  const whole = times.reduce((sum, time) => sum + time, 0);
  const parts = causes.map((cause, kind) => ({ ...cause, time: times[kind], share: times[kind] / whole }))
    .filter(({ time }) => time > 0).sort((a, b) => (b.id === "busy") - (a.id === "busy") || b.time - a.time);
  return [
    element("div", { class: "causes", "aria-hidden": true }, parts.map(({ name, share, color }) =>
      element("div", { style: `flex: ${share} 0 0; background: var(--${color})`, title: name },
        share >= 0.04 && element("span", null, `${formats.share(share)} ${name}`)))),
    element("p", { class: "controls" }, parts.filter(({ share }) => share >= 0.0005)
      .map(({ name, time, share, color }) => colorKey(color, `${name} ${formats.share(share)} `,
        element("span", { class: "faint" }, formats.time(time))))),
  ];
}

// What to fix first, or else that there is nothing to.
function firstAdvice({ findings, verdict }) {
  const fault = findings.find((finding) => finding.is_fault && !finding.is_failure);
  if (!fault) return verdict.summary && element("p", { class: "advice" }, verdict.summary);
  return element("p", { class: "advice" }, link("findings", fault.id), fault.site && [" at ", code(fault.site)],
    `: ${fault.summary} ${fault.advice} `, fault.gain && element("strong", null, fault.gain));
}

function budgetSection(page) {
  const { answer: { headline, rows, notes }, gpus } = page.budget;
  const drawGpu = (gpu) => {
    const name = page.report.devices.find(({ ordinal }) => ordinal === gpu.ordinal)?.name;
    const title = gpus.length > 1 ? `GPU ${gpu.ordinal}` : "Budget";
    return [gpus.length > 1 && element("h3", null, title, name && element("span", { class: "faint" }, ` · ${name}`)),
      causeBar(gpu), drawTable(title, gpu.lines, { firstRows: gpus.length > 1 ? 5 : 8 })];
  };
  return section("budget", "Budget", element("p", { class: "answer" }, headline),
    element("div", { class: "answer-rows" }, rows.map((row) => element("div", null, row))),
    notes.map((text) => element("p", null, text)), firstAdvice(page.report), gpus.map(drawGpu),
    linesHint(page, gpus.flatMap(({ lines }) => sitesIn({ ...lines, rows: lines.rows.slice(0, 8) }))));
}
