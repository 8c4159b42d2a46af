// The timeline of threads and streams.

class Timeline {
  static labelWidth = 150;
  static rowHeight = 26;
  static top = 22;
  static shortest = 200;

  constructor(timeline, places, limits, curves) {
    this.curves = curves;
    this.places = places;
    this.nameColors = new Map(timeline.states.map(([name, kind]) => [name, causes[kind].color]));
    this.tracks = timeline.tracks;
    this.names = timeline.names;
    this.labels = barLabels(timeline.names);
    this.spans = unpackSpans(timeline);
    this.first = Math.min(...this.tracks.map((track) => this.spans.start[track.first]));
    this.last = Math.max(this.first + 1, ...this.tracks.map((t) => this.spans.reach[t.last - 1]));
    // A call that had not returned has no end, so it runs on past everything else.
    this.open = new Set(timeline.open);
    if (this.open.size > 0) this.last += Math.max((this.last - this.first) / 8, 1000);
    for (const span of this.open) this.spans.end[span] = this.spans.reach[span] = this.last;
    this.first = Math.max(this.first, limits?.from_ns ?? 0);
    this.last = Math.max(this.first + 1, Math.min(this.last, limits?.to_ns ?? Infinity));
    this.from = this.first;
    this.to = this.last;
    this.selected = -1;
    this.canvas = element("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline",
      "aria-describedby": "timeline-keys",
      onkeydown: (event) => this.onKey(event),
      onpointerdown: (event) => this.onPress(event),
      ondblclick: () => this.selected >= 0 && this.zoomTo(this.selected),
    });
    this.canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.status = element("p", { class: "selection", role: "status" });
    this.wholeNames = element("div");
    this.stack = element("div");
    this.fitButton = element("button", { disabled: "", onclick: () => this.zoomTo(this.selected) }, "Fit selection");
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  get width() { return Math.max(this.canvas.clientWidth - Timeline.labelWidth, 1); }
  xOf(time) { return Timeline.labelWidth + (time - this.from) / (this.to - this.from) * this.width; }
  yOf(row) { return Timeline.top + row * Timeline.rowHeight; }
  timeAt(x) { return this.from + (x - Timeline.labelWidth) / this.width * (this.to - this.from); }

  // The first span of a track that is not over by then, or `last`.
  spanFrom(track, time) {
    let [low, high] = [track.first, track.last];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.spans.reach[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  nearest(track, time) {
    const after = Math.min(this.spanFrom(track, time), track.last - 1);
    const before = Math.max(after - 1, track.first);
    return time - this.spans.end[before] < this.spans.start[after] - time ? before : after;
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, Timeline.shortest), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - length);
    this.to = this.from + length;
    this.draw();
  }

  // Of the part of a span that is in view, if any is.
  middleOf(span) {
    const [start, end] = [this.spans.start[span], this.spans.end[span]];
    const [from, to] = [Math.max(start, this.from), Math.min(end, this.to)];
    return from <= to ? (from + to) / 2 : (start + end) / 2;
  }

  // Towards the selection.
  zoom(factor) {
    const middle = this.selected >= 0 ? this.middleOf(this.selected) : (this.from + this.to) / 2;
    const half = Math.max((this.to - this.from) * factor, Timeline.shortest) / 2;
    this.show(middle - half, middle + half);
  }

  zoomTo(span, margin = 0.25) {
    const { start, end, link, wait } = this.spans;
    const other = wait[span] > 0 && link[span] >= 0 ? link[span] : span;
    const [from, to] = [Math.min(start[span], start[other]), Math.max(end[span], end[other])];
    this.show(from - (to - from) * margin, to + (to - from) * margin);
  }

  select(span) {
    const { start, end, link, name, count, track } = this.spans;
    this.selected = span;
    this.fitButton.disabled = false;
    this.status.textContent = printable(describeSpan(this, span));
    const cut = [span, link[span]].filter((one) => one >= 0 && count[one] === 1)
      .map((one) => this.names[name[one]]).filter((whole) => shortName(whole) !== whole);
    const whole = opening("Whole name", ...cut);
    whole.open = this.wholeNames.firstChild?.open;
    whole.hidden = cut.length === 0;
    this.wholeNames.replaceChildren(whole);
    this.showStack(span);
    const [box, y] = [this.canvas.parentNode, this.yOf(track[span])];
    if (y < box.scrollTop || y + Timeline.rowHeight > box.scrollTop + box.clientHeight) {
      box.scrollTop = y - box.clientHeight / 2;
    }
    const isHidden = end[span] < this.from || start[span] > this.to;
    const shift = isHidden ? start[span] - (this.from + this.to) / 2 : 0;
    this.show(this.from + shift, this.to + shift);
  }

  showStack(span) {
    const heading = { stream: "Submitted at", state: "Seen at" }[this.tracks[this.spans.track[span]].kind] ?? "Called at";
    this.stack.replaceChildren(this.places.draw(this.spans.place[span], heading) ?? "");
    const marked = this.stack.querySelector(".marked");
    if (marked) marked.parentNode.scrollTop = marked.offsetTop - marked.parentNode.clientHeight / 2;
  }

  // The span of a step or of several, or -1. Steps are never merged.
  stepSpan({ start_ns: start, total_ns: length }) {
    for (const { first, last } of this.tracks.filter(({ kind }) => kind === "steps")) {
      for (let span = first; span < last; span++) {
        if (this.spans.start[span] === start && this.spans.end[span] === start + length) return span;
      }
    }
    return -1;
  }

  // Selects a span, shows it among its neighbours, and returns what is to have the focus.
  goTo(span, margin = 1) {
    this.select(span);
    this.zoomTo(span, margin);
    // The sync that follows a short copy at once is where the time goes.
    const { start, end, wait, track } = this.spans;
    const next = span + 1;
    if (track[next] === track[span] && wait[next] > 0 && start[next] < this.to && end[next] > this.to) {
      this.show(this.from - (end[next] - this.to) / 4, end[next] + (end[next] - this.to) / 4);
    }
    return this.canvas;
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { link, track } = this.spans;
    const span = this.selected >= 0 ? this.selected : this.nearest(this.tracks[0], this.from);
    const row = this.tracks[track[span]];
    const middle = this.middleOf(span);
    const pan = (this.to - this.from) / 4;
    const along = (step) => event.shiftKey
      ? this.show(this.from + step * pan, this.to + step * pan)
      : this.select(this.selected < 0 ? span : Math.min(Math.max(span + step, row.first), row.last - 1));
    const across = (step) => this.select(this.nearest(this.tracks[track[span] + step] ?? row, middle));
    const action = {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      f: () => this.zoomTo(span),
      F: () => this.zoomTo(span),
      Enter: () => this.select(link[span] >= 0 ? link[span] : span),
      Home: () => this.show(this.first, this.last),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  // Until the timeline has the focus, the wheel scrolls the page.
  onWheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.canvas) return;
    event.preventDefault();
    const [factor, around] = [event.deltaY > 0 ? 1.3 : 1 / 1.3, this.timeAt(event.offsetX)];
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  onPress(press) {
    const [from, to] = [this.from, this.to];
    let moved = false;
    this.canvas.setPointerCapture(press.pointerId);
    this.canvas.onpointermove = (move) => {
      moved ||= Math.abs(move.clientX - press.clientX) > 3;
      const shift = (press.clientX - move.clientX) / this.width * (to - from);
      if (moved) this.show(from + shift, to + shift);
    };
    this.canvas.onlostpointercapture = () => {
      this.canvas.onpointermove = null;
      const track = this.tracks[Math.floor((press.offsetY - Timeline.top) / Timeline.rowHeight)];
      if (!moved && track) this.select(this.nearest(track, this.timeAt(press.offsetX)));
    };
  }

  draw() {
    const [width, height] = [this.canvas.clientWidth, this.yOf(this.tracks.length + this.curves.length) + 2];
    this.canvas.style.height = `${height}px`;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const colors = Object.fromEntries(["call", "wait", "gpu", "range", "host", "alarm", "ink", "faint", "rule", "on-bar"]
      .map((name) => [name, themeColor(name)]));
    this.drawAxis(pen, colors, height);
    pen.beginPath();
    pen.rect(Timeline.labelWidth, 0, this.width, height);
    pen.clip();
    const waiting = this.tracks.flatMap((track) => this.drawTrack(pen, colors, track));
    this.curves.forEach((curve, index) => drawCurve(this, pen, colors, curve, this.yOf(this.tracks.length + index)));
    pen.strokeStyle = pen.fillStyle = colors.ink;
    for (const span of waiting) this.drawLink(pen, span);
    if (this.selected < 0) return;
    pen.lineWidth = 2;
    for (const span of [this.selected, this.spans.link[this.selected]]) {
      if (span >= 0) pen.strokeRect(...this.boxOf(span));
    }
    this.drawLink(pen, this.selected);
  }

  drawAxis(pen, colors, height) {
    const step = wholeSteps(10).find((size) => size >= (this.to - this.from) * 110 / this.width);
    const origin = Math.ceil(this.from / step) * step;
    const isDeep = origin / step >= 100;
    for (let time = origin; time <= this.to; time += step) {
      pen.fillStyle = colors.rule;
      pen.fillRect(Math.round(this.xOf(time)), 0, 1, height);
      pen.fillStyle = colors.faint;
      const label = isDeep && time > origin ? `+${formats.time(time - origin)}` : formats.time(time);
      pen.fillText(label, this.xOf(time) + 4, 11);
    }
    pen.fillStyle = colors.ink;
    [...this.tracks, ...this.curves].forEach((track, row) => {
      pen.fillText(track.label, 6, this.yOf(row) + Timeline.rowHeight / 2, Timeline.labelWidth - 10);
    });
  }

  boxOf(span, until = this.spans.end[span]) {
    const left = Math.max(this.xOf(this.spans.start[span]), Timeline.labelWidth - 3);
    const right = Math.min(this.xOf(until), this.canvas.clientWidth + 3);
    return [left, this.yOf(this.spans.track[span]) + 4, Math.max(right - left, 1), Timeline.rowHeight - 8];
  }

  // Returns the waits that are wide enough to be joined to their work. Of the spans that begin in
  // one pixel, only the first is drawn.
  drawTrack(pen, colors, track) {
    const { start, wait, name, count, place } = this.spans;
    const color = { steps: "faint", thread: "call", ranges: "range", stream: "gpu" }[track.kind];
    const waiting = [];
    let span = this.spanFrom(track, this.from);
    while (span < track.last && start[span] <= this.to) {
      const [x, y, width, height] = this.boxOf(span);
      pen.globalAlpha = count[span] > 1 ? 0.6 : 1;
      pen.fillStyle = colors[this.open.has(span) ? "faint" : color ?? this.nameColors.get(name[span])];
      pen.fillRect(x, y, width > 3 ? width - 1 : width, height);
      if (wait[span] > 0 && start[span] + wait[span] > this.from) {
        const box = this.boxOf(span, start[span] + wait[span]);
        pen.fillStyle = colors.wait;
        pen.fillRect(...box);
        if (box[2] > 8) waiting.push(span);
      }
      if (width > 36 && count[span] === 1) {
        pen.fillStyle = colors["on-bar"];
        const letters = Math.floor((width - 10) / 7);
        const label = labelIn(this.labels[name[span]], letters, track.kind === "stream");
        const withLine = printable(`${label}  ${this.places.at(place[span]).site}`);
        pen.fillText(withLine.length <= letters ? withLine : label, x + 6, y + height / 2 + 1);
      }
      span = Math.max(span + 1, this.spanFrom(track, this.timeAt(x + 1)));
    }
    pen.globalAlpha = 1;
    return waiting;
  }

  // From the end of the work to the end of the wait for it, or from a launch to its work.
  drawLink(pen, span) {
    const { start, end, wait, link, track } = this.spans;
    const other = link[span];
    if (other < 0) return;
    const [from, to] = wait[span] > 0 ? [end[other], start[span] + wait[span]] : [start[other], start[span]];
    const y = (of) => this.yOf(track[of]) + Timeline.rowHeight / 2;
    pen.beginPath();
    pen.moveTo(this.xOf(from), y(other));
    pen.lineTo(this.xOf(to), y(span));
    pen.stroke();
    pen.beginPath();
    pen.arc(this.xOf(to), y(span), 3, 0, 2 * Math.PI);
    pen.fill();
  }
}
