// The charts. Each has its figures in a table too, for the keyboard and for screen readers.

// Lines differ in their dashes as well as their colours.
const lineStyles = [["call", []], ["wait", [7, 3]], ["gpu", [2, 3]], ["range", [10, 3, 2, 3]]];

const chartAxis = (format, isLog, space) => ({
  stroke: () => themeColor("faint"),
  grid: { stroke: () => themeColor("rule"), width: 1 },
  ticks: { show: false },
  space,
  ...(isLog && { splits: (_, __, low, high) => logSplits(format, low, high), filter: (_, s) => s }),
  ...(!isLog && format === "count" && { incrs: wholeSteps(10) }),
  ...(!isLog && format === "bytes" && { incrs: wholeSteps(2) }),
  values: (_, splits) => splits.map((value) => (value == null ? "" : formats[format](value))),
});

const chartLegend = ([label, format]) => ({
  label,
  value: (_, value) => (value == null ? "-" : formats[format](value)),
});

function fitToHolder(plot, holder, height) {
  const sizes = new ResizeObserver(() => {
    if (holder.isConnected) return plot.setSize({ width: holder.clientWidth, height });
    sizes.disconnect();
    plot.destroy();
  });
  sizes.observe(holder);
}

// `x` and each of `lines` is a column of sortableTable, over `rows`.
function chart(title, rows, x, lines, { logX, logY, stepped, filled, remark } = {}) {
  const valueOf = (row, [, , key]) => (typeof key === "function" ? key(row) : row[key]) ?? null;
  const padded = (_, low, high) => [(low ?? 1) / 1.4, (high ?? 1) * 1.4];
  const positive = (value, isLog) => (isLog && value !== null ? Math.max(value, 1) : value);
  const options = {
    width: 440,
    height: 210,
    padding: [10, 28, 0, 0],
    scales: {
      x: { time: false, ...(logX && { distr: 3, range: padded }) },
      y: logY ? { distr: 3, range: padded } : { range: (_, __, high) => [0, 1.08 * high || 1] },
    },
    axes: [{ ...chartAxis(x[1], logX, 80), size: 30 }, { ...chartAxis(lines[0][1], logY, 30), size: 72 }],
    series: [chartLegend(x), ...lines.map((line, i) => ({
      ...chartLegend(line),
      stroke: () => themeColor(lineStyles[i][0]),
      dash: lineStyles[i][1],
      width: 2,
      spanGaps: true,
      points: { show: !stepped, size: 7, fill: () => themeColor(lineStyles[i][0]) },
      ...(stepped && { paths: uPlot.paths.stepped({ align: 1 }) }),
      ...(filled && { fill: () => `${themeColor(lineStyles[i][0])}30` }),
    }))],
  };
  const data = [
    rows.map((row) => positive(valueOf(row, x), logX)),
    ...lines.map((line) => rows.map((row) => positive(valueOf(row, line), logY))),
  ];
  const holder = element("div", { role: "img", "aria-label": title });
  fitToHolder(new uPlot(options, data, holder), holder, options.height);
  const figures = element("details", null, element("summary", null, "Figures"),
    sortableTable(title, rows, [x, ...lines]));
  return element("figure", null, element("figcaption", null, title), holder,
    remark && note(remark), figures);
}

function wholeSteps(base) {
  const powers = Array.from({ length: 50 }, (_, power) => base ** power);
  return base === 10 ? powers.flatMap((power) => [power, 2 * power, 5 * power]) : powers;
}

function logSplits(format, low, high) {
  const base = format === "bytes" ? 2 : 10;
  let splits = wholeSteps(base).filter((step) => step >= low && step <= high);
  if (base === 10 && splits.length > 4) splits = splits.filter((step) => /^10*$/.test(step));
  return splits.filter((_, i) => i % Math.ceil(splits.length / 4) === 0);
}

// Bins begin at each power of two, and half-way to the next.
function nextBin(floor) {
  return floor + Math.max(1, 2 ** (Math.floor(Math.log2(Math.max(floor, 1))) - 1));
}

function histogramChart(title, series, remark) {
  const counts = series.map(([, bins]) => new Map(bins));
  const floors = counts.flatMap((bins) => [...bins.keys()]);
  const last = nextBin(Math.max(...floors));
  const rows = [];
  for (let floor = Math.min(...floors); floor <= last; floor = nextBin(floor)) rows.push(floor);
  const lines = series.map(([label], i) => [label, "count", (floor) => counts[i].get(floor) ?? 0]);
  return chart(title, rows, ["from", "time", (floor) => floor], lines,
    { logX: true, stepped: true, filled: true, remark });
}

function latencyCharts(call, latency, eventsHeld) {
  const charts = [histogramChart(`${call.name}: calls by latency`, [["calls", latency.whole]])];
  const covers = eventsHeld && `This covers ${eventsHeld}.`;
  if (latency.own.length > 0) {
    charts.push(histogramChart(`${call.name}: own cost and waiting, apart`,
      [["own cost", latency.own], ["waiting", latency.waiting]],
      covers));
  } else {
    charts.push(note("Waiting is told from own cost only in full mode."));
  }
  if (latency.by_size.length > 0) {
    const lines = [["median", "time", "p50_ns"]];
    if (latency.own.length > 0) lines.push(["own cost", "time", "own_ns"]);
    const isPartial = latency.only_slowest && call.count > call.slowest.length;
    const remark = latency.only_slowest ? isPartial && "Only its slowest calls have a size here." : covers;
    charts.push(chart(`${call.name}: latency against size`, latency.by_size,
      ["size", "bytes", "bytes"], lines,
      { logX: true, logY: true, remark }));
  }
  return charts;
}

// A count with only a few launches would show their first use, not the count.
function liveCountCharts(report) {
  return Object.entries(report.live_count)
    .map(([kind, { rows, effect }]) => [kind, rows.filter((row) => row.launch.count >= 10), effect])
    .filter(([, rows]) => rows.length > 1)
    .map(([kind, rows, effect]) => chart(`Median latency against live ${kind} allocations`, rows,
      ["live", "count", (row) => Math.round((row.from + row.to) / 2)],
      [["launch", "time", (row) => row.launch.p50_ns], ["sync", "time", (row) => row.sync.p50_ns]],
      { remark: effect && `Verdict: ${effect.verdict}. ${effect.summary}` }));
}

// Each sample is the most that was live from its time on. The last is what was left.
function memoryCharts({ report, last_call_ns: end }) {
  const kinds = Object.entries(report.memory_over_time).filter(([, samples]) => samples.length > 0)
    .map(([kind, samples]) => [kind, [...samples, { ...report.memory[kind], from_ns: end }]]);
  if (kinds.length === 0) return [];
  const times = [...new Set(kinds.flatMap(([, samples]) => samples.map((one) => one.from_ns)))];
  times.sort((a, b) => a - b);
  const lines = (format, key) => kinds.map(([kind, samples]) =>
    [kind, format, (time) => samples.findLast((one) => one.from_ns <= time)?.[key] ?? 0]);
  const x = ["at", "time", (time) => time];
  return [
    chart("Live memory over time", times, x, lines("bytes", "live_bytes"), { stepped: true }),
    chart("Live allocations over time", times, x, lines("count", "live"), { stepped: true }),
  ];
}

function tensorCharts({ tensors_over_time: samples }) {
  const gpus = [...new Set(samples.map(({ device }) => device))];
  return gpus.map((gpu) => chart(`Allocated and reserved over time${gpus.length > 1 ? `, GPU ${gpu}` : ""}`,
    samples.filter(({ device }) => device === gpu), ["at", "time", "from_ns"],
    [["allocated", "bytes", "allocated_bytes"], ["reserved", "bytes", "reserved_bytes"]], { stepped: true }));
}
