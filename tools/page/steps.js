// Step times over the run. A long run keeps several steps in each point.

const stepName = ({ first, count }) =>
  (count === 1 ? `step ${formats.count(first)}` : `steps ${formats.count(first)} to ${formats.count(first + count - 1)}`);

class StepChart {
  static height = 230;

  constructor({ steps, warm_up_ns: warmUp }) {
    Object.assign(this, steps, { warmUp, chosen: -1 });
    const { groups } = this;
    this.end = groups.at(-1).first + groups.at(-1).count;
    // Warm-up can be far longer than all the steps, so its band is not to scale.
    this.first = groups[0].first;
    this.begin = this.first - 0.5 - (warmUp > 0 ? (this.end - this.first) / 8 : 0);
    this.status = element("p", { class: "step-choice", role: "status" });
    this.holder = element("div", {
      class: "step-chart", tabindex: 0, role: "application", "aria-label": "Step times", "aria-describedby": "step-keys",
      onkeydown: (event) => this.onKey(event),
    });
    const middle = ({ first, count }) => first + (count - 1) / 2;
    const lines = [[groups[0].count > 1 ? "mean" : "took", (group) => group.total_ns / group.count],
      ...(groups[0].count > 1 ? [["slowest", (group) => group.max_ns]] : [])];
    this.columns = [["step", "count", "first"], ...lines.map(([label, value]) => [label, "time", value])];
    this.plot = new uPlot(this.options(lines), [groups.map(middle), ...lines.map(([, value]) => groups.map(value))], this.holder);
    this.plot.over.addEventListener("click", (event) => this.goTo(this.stepAt(event)));
    fitToHolder(this.plot, this.holder, StepChart.height);
  }

  options(lines) {
    const highest = Math.max(...this.groups.map((group) => group.max_ns), 1);
    // One very slow step would flatten all the others.
    const isLog = highest > 10 * this.p50_ns;
    const lowest = Math.max(Math.min(...this.groups.map((group) => group.total_ns / group.count)), 1);
    return {
      width: 440,
      height: StepChart.height,
      padding: [10, 28, 0, 0],
      cursor: { drag: { x: false, y: false }, y: false },
      scales: {
        x: { time: false, range: () => [this.begin, this.end - 0.5] },
        y: isLog ? { distr: 3, range: () => [lowest / 1.4, highest * 2] } : { range: () => [0, highest * 1.2] },
      },
      axes: [
        { ...chartAxis("count", false, 80), size: 30, filter: (_, splits) => splits.map((at) => (at < this.first ? null : at)) },
        { ...chartAxis("time", isLog, 30), size: 72 },
      ],
      series: [
        { label: "at", value: (_, __, ___, point) => (point == null ? "-" : stepName(this.groups[point])) },
        ...lines.map(([label], i) => ({
          ...chartLegend([label, "time"]),
          stroke: () => themeColor(lineStyles[i][0]),
          dash: lineStyles[i][1],
          width: 2 - i,
        })),
      ],
      hooks: { draw: [(plot) => this.mark(plot)] },
    };
  }

  // The band of warm-up, and the slowest steps. Those that stand out get their causes, as room allows.
  mark(plot) {
    const [pen, box, dot] = [plot.ctx, plot.bbox, devicePixelRatio];
    pen.save();
    pen.setLineDash([]);
    pen.font = `${12 * dot}px system-ui, sans-serif`;
    pen.textBaseline = "middle";
    pen.textAlign = "left";
    if (this.warmUp > 0) {
      const width = plot.valToPos(this.first - 0.5, "x", true) - box.left;
      pen.fillStyle = themeColor("panel");
      pen.fillRect(box.left, box.top, width, box.height);
      pen.fillStyle = themeColor("faint");
      ["warm-up", formats.time(this.warmUp)].forEach((text, line) =>
        pen.fillText(text, box.left + 3 * dot, box.top + box.height / 2 + 16 * dot * line, Math.max(width - 6 * dot, 1)));
    }
    const taken = [];
    for (const step of this.slowest) {
      const [x, y] = [plot.valToPos(step.first, "x", true), plot.valToPos(step.total_ns, "y", true)];
      pen.fillStyle = themeColor(causes[step.cause].color);
      pen.beginPath();
      pen.arc(x, y, 4.5 * dot, 0, 2 * Math.PI);
      pen.fill();
      const label = causes[step.cause].name;
      const width = pen.measureText(label).width + 8 * dot;
      const left = Math.min(Math.max(x - width / 2, box.left), box.left + box.width - width);
      const isCovered = taken.some((other) =>
        Math.abs(other.y - y) < 14 * dot && other.left < left + width && left < other.left + other.width);
      if (isCovered || step.total_ns < 1.1 * this.p50_ns) continue;
      taken.push({ left, width, y });
      pen.fillStyle = themeColor("ink");
      pen.fillText(label, left + 4 * dot, y - 13 * dot);
    }
    pen.restore();
  }

  // A marked step near the pointer, or else the point there.
  stepAt({ offsetX: x, offsetY: y }) {
    const distance = (step) =>
      Math.hypot(this.plot.valToPos(step.first, "x") - x, this.plot.valToPos(step.total_ns, "y") - y);
    const [nearest] = [...this.slowest].sort((a, b) => distance(a) - distance(b));
    return nearest && distance(nearest) < 10 ? nearest : this.groups[this.plot.posToIdx(x)];
  }

  describe(step) {
    const slow = step.count === 1 && this.slowest.find(({ first }) => first === step.first);
    const cause = slow ? ` Its cause: ${causes[slow.cause].name}${slow.site && `, ${slow.site}`}.` : "";
    return `${sentenceCase(stepName(step))}, ${formats.time(step.total_ns)}, at ${formats.time(step.start_ns)}.${cause}`;
  }

  goTo(step) {
    const span = timeline?.stepSpan(step) ?? -1;
    this.status.textContent = printable(this.describe(step) + (span < 0 ? " The timeline does not reach it." : ""));
    if (span >= 0) visit("timeline", () => timeline.goTo(span, 0.15));
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const last = this.groups.length - 1;
    const point = { ArrowLeft: this.chosen - 1, ArrowRight: this.chosen + 1, Home: 0, End: last, Enter: this.chosen }[event.key];
    if (point === undefined) return;
    event.preventDefault();
    this.chosen = Math.min(Math.max(point, 0), last);
    const [x, y] = this.plot.data.map((values) => values[this.chosen]);
    this.plot.setCursor({ left: this.plot.valToPos(x, "x"), top: this.plot.valToPos(y, "y") });
    this.status.textContent = printable(this.describe(this.groups[this.chosen]));
    if (event.key === "Enter") this.goTo(this.groups[this.chosen]);
  }
}

// `table` has a row for each of the slowest steps, in their order.
function stepsSection(page, table) {
  const chart = new StepChart(page.budget);
  const show = (row) => {
    const step = chart.slowest[table.rows.indexOf(row)];
    return element("button", { onclick: () => chart.goTo(step), "aria-label": `Show ${stepName(step)}` }, "Show");
  };
  return Object.assign(section("steps", "Steps", chart.holder, chart.status,
    element("p", { class: "faint", id: "step-keys" }, "Click, or arrows and Enter: show a step on the timeline."),
    element("details", null, element("summary", null, "Figures"), sortableTable("Step times", chart.groups, chart.columns)),
    drawTable(table.title, table, { firstRows: 3, more: [["timeline", "text", show]] })), { chart });
}
