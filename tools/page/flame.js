// The flame graphs of time, and of tensors. budget_data.cpp and report_html.cpp say what a row holds.

const frameColors = { python: "code", framework: "library", native: "code", operator: "range", "left-out": "library" };

// Unless `isWhole`, a framework's frames give way to its operator.
function flamePath(places, [, kind, , place, work, isEstimate, after, between], isWhole) {
  const { operator, backward } = places.at(place);
  let frames = places.frames(place);
  if (between) {
    const earlier = places.frames(after);
    frames = frames.filter((frame, depth) => frame === earlier[depth] && depth < frames.length - 1);
  }
  const innermost = frames.findLast((frame) => frame.kind === "python" || frame.kind === "framework");
  const isOwnWork = ["host-work", "compiling", "host-blocked"].includes(causes[kind].id);
  const hidesNative = operator || backward || (innermost && !isOwnWork);
  const isShown = (frame) => isWhole || (frame === innermost && !operator)
    || (frame.kind !== "framework" && !(frame.kind === "native" && hidesNative));
  const part = (name, color) => ({ name, color });
  const path = frames.filter(isShown).map((frame) =>
    (frame.part ??= part(`${frame.name} ${frame.line}`.trim(), frameColors[frame.kind])));
  if (between) path.push(part(places.text(between), "library"));
  else if (!isWhole) path.push(...[backward, operator].filter(Boolean).map((name) => part(name, frameColors.operator)));
  const leaf = work ? places.text(work) : causes[kind].name;
  return [...path, { ...part(shortName(leaf) + (isEstimate ? " (likely)" : ""), causes[kind].color), whole: leaf }];
}

// The branches come largest first. Once the tree is full, a new one keeps only its kind.
function flameTree(branches) {
  let room = 20000;
  const node = (part) => ({ ...part, name: printable(part.name), value: 0, busy: 0, children: [], named: new Map() });
  const root = node({ name: "all", color: "library" });
  for (const { path, value, kind } of branches) {
    for (let at = root, depth = 0; ; depth++) {
      at.value += value;
      if (kind.id === "busy") at.busy += value;
      if (depth === path.length) break;
      const keyOf = ({ name, color, whole }) => `${color} ${name} ${whole ?? ""}`;
      if (room <= 0 && !at.named.has(keyOf(path[depth]))) {
        path.splice(depth, Infinity, { name: `${kind.name} (frames left out)`, color: kind.color });
      }
      const key = keyOf(path[depth]);
      if (!at.named.has(key)) {
        at.named.set(key, node(path[depth]));
        at.children.push(at.named.get(key));
        room--;
      }
      at = at.named.get(key);
    }
  }
  return root;
}

// What a flame graph is of. `parts` are the choices of its first control, if it has that.
const timeFlame = (page, places) => ({
  label: "Flame graph",
  gpus: page.budget.gpus.map(({ ordinal }) => ordinal),
  parts: [["", "busy and idle"], ["busy", "busy"], ["idle", "idle"]],
  rows: page.budget.flame,
  isIn: ([, kind], part) => part === (causes[kind].id === "busy" ? "busy" : "idle"),
  branch: (row, isWhole) => ({ path: flamePath(places, row, isWhole), value: row[2], kind: causes[row[1]] }),
  format: formats.time,
  remark: ({ value, busy }) => (busy > 0 && busy < value
    ? `of the time. Busy ${formats.time(busy)}, idle ${formats.time(value - busy)}.` : busy > 0 ? "busy." : "idle."),
});

const tensorFlame = (page, places) => ({
  label: "Flame graph of tensors",
  gpus: [...new Set(page.tensors.map(([gpu]) => gpu))],
  rows: page.tensors,
  branch([, place, bytes], isWhole) {
    const path = places.frames(place).filter((frame, depth, all) => isWhole || frame.kind !== "framework" || depth === all.length - 1)
      .map((frame) => ({ name: `${frame.name} ${frame.line}`.trim(), color: frameColors[frame.kind] }));
    return { path: path.length > 0 ? path : [{ name: "(no line)", color: "faint" }], value: bytes, kind: { name: "tensors", color: "faint" } };
  },
  format: formats.bytes,
  remark: () => "of the peak.",
});

class Flame {
  static rowHeight = 20;

  constructor(subject) {
    this.subject = subject;
    const choice = (label, options) => {
      const select = element("select", { onchange: () => this.rebuild() },
        options.map(([value, text]) => element("option", { value }, text)));
      return [select, element("label", null, label, " ", select)];
    };
    const { gpus, parts = [], label } = subject;
    let timeLabel, gpuLabel;
    [this.time, timeLabel] = choice("Time", parts);
    [this.gpu, gpuLabel] = choice("GPU", [["", "all"], ...gpus.map((ordinal) => [ordinal, ordinal])]);
    this.isWhole = element("input", { type: "checkbox", onchange: () => this.rebuild() });
    this.search = element("input", { type: "search", oninput: () => this.find() });
    this.found = element("span", { class: "faint found", role: "status" });
    this.controls = element("div", { class: "controls" }, parts.length > 0 && timeLabel, gpus.length > 1 && gpuLabel,
      element("label", null, this.isWhole, " All frames"),
      element("button", { onclick: () => this.zoom(this.root) }, "Zoom out"),
      element("label", null, "Search ", this.search), this.found);
    this.status = element("p", { class: "frame-choice", role: "status" });
    this.holder = element("div", {
      class: "flame", tabindex: 0, role: "application", "aria-label": label, "aria-describedby": "flame-keys",
      onkeydown: (event) => this.onKey(event),
      onpointerleave: () => this.describe(this.chosen),
    });
    this.rebuild();
    new ResizeObserver(() => {
      if (this.holder.clientWidth > 0 && this.holder.clientWidth !== this.graph.width()) this.graph.width(this.holder.clientWidth).update();
      this.outline();
    }).observe(this.holder);
  }

  rebuild() {
    const { rows, isIn, branch } = this.subject;
    const branches = rows
      .filter((row) => [String(row[0]), ""].includes(this.gpu.value) && (!this.time.value || isIn(row, this.time.value)))
      .map((row) => branch(row, this.isWhole.checked));
    this.graph?.destroy();
    this.graph = d3FlameGraph.create().width(this.holder.clientWidth || 1160).cellHeight(Flame.rowHeight).inverted(true)
      .minFrameSize(1.5).transitionDuration(0).resetHeightOnZoom(true)
      .sort((a, b) => b.data.value - a.data.value)
      .label((frame) => frame.data.name)
      .color((frame) => `var(--${frame.highlight ? "ink" : frame.data.color})`)
      .setSearchMatch(({ data: { name, whole = "" } }, term) => term !== "" && `${name} ${whole}`.toLowerCase().includes(term))
      .setSearchHandler((frames) => this.sayFound(frames))
      .onClick((frame) => this.choose(frame))
      .onHover((frame) => this.describe(frame));
    const drawn = d3FlameGraph.select(this.holder).datum(flameTree(branches)).call(this.graph);
    this.choose(this.root = drawn.datum());
    if (this.search.value) this.find();
  }

  find() { this.graph.search(this.search.value.trim().toLowerCase()); this.outline(); }

  // The library's own sum counts only what is zoomed in on.
  sayFound(frames) {
    const outermost = frames.filter((frame) => !frame.ancestors().slice(1).some((caller) => caller.highlight));
    const time = outermost.reduce((sum, frame) => sum + frame.data.value, 0);
    this.found.textContent = this.search.value.trim() && (frames.length > 0 ? `Found ${this.amount(time)}` : "Not found");
  }

  amount(value) { return `${this.subject.format(value)}, ${formats.share(value / (this.root.data.value || 1))}`; }

  describe({ data: frame }) {
    this.status.textContent = `${frame.name}: ${this.amount(frame.value)} ${this.subject.remark(frame)}`;
  }

  zoom(frame) { this.graph.zoomTo(frame); }

  choose(frame) {
    this.chosen = frame;
    this.describe(frame);
    this.outline();
  }

  outline() {
    d3FlameGraph.select(this.holder).selectAll("g").classed("chosen", (frame) => frame === this.chosen);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { chosen } = this;
    const beside = (step) => chosen.parent?.children[chosen.parent.children.indexOf(chosen) + step];
    const move = (frame) => {
      if (!frame) return;
      // What a zoom hides, or is too narrow to be drawn, is brought into view.
      if (frame.data.hide || (frame.x1 - frame.x0) * this.holder.clientWidth < 4) this.zoom(frame);
      this.choose(frame);
      const top = frame.depth * Flame.rowHeight;
      this.holder.scrollTop = Math.min(top, Math.max(this.holder.scrollTop, top + Flame.rowHeight - this.holder.clientHeight));
    };
    const action = {
      ArrowLeft: () => move(beside(-1)),
      ArrowRight: () => move(beside(1)),
      ArrowUp: () => move(chosen.parent),
      ArrowDown: () => move(chosen.children?.[0]),
      Enter: () => this.zoom(chosen),
      Home: () => this.zoom(this.root),
      "/": () => this.search.focus(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

function tensorFlameSection(page, places) {
  const flame = new Flame(tensorFlame(page, places));
  return Object.assign(section("peak", "Tensors at the peak", flame.controls, flame.holder, flame.status), { flame });
}

function flameSection(page, places) {
  const flame = new Flame(timeFlame(page, places));
  return Object.assign(section("flame", "Flame graph", flame.controls,
    element("div", { class: "controls" }, colorKey("code", "function"), colorKey("range", "operator"), colorKey("gpu", "GPU work"),
      "Idle:", colorKey("host", "running"), colorKey("call", "in CUDA"), colorKey("wait", "blocked"),
      colorKey("alarm", "needs a lock or a core"), colorKey("faint", "other")),
    flame.holder, flame.status,
    element("p", { class: "faint", id: "flame-keys" },
      "Callers are above, and the kernel or the cause of idle time is at the bottom. ",
      "Arrows: select. Click or Enter: zoom. Home: all. /: search.")), { flame });
}
