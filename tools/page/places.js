// The stacks of events and of the budget's rows. places.hpp says how they are packed.

class Places {
  static kinds = ["python", "framework", "native", "left-out"];

  constructor(packed) {
    this.packed = packed;
    this.nodes = new Map();
  }

  text(number) { return this.packed.texts[number - 1] ?? ""; }

  // What place 0 has is empty.
  at(place) {
    const [node, ...texts] = place > 0 ? this.packed.places.slice(5 * place - 5, 5 * place) : [0, 0, 0, 0, 0];
    const [site, own, operator, backward] = texts.map((number) => this.text(number));
    return { node, site, own, operator, backward };
  }

  // From the outside in. Stacks share the objects of the frames that they share.
  frames(place) {
    const frames = [];
    for (let node = this.at(place).node; node > 0; node = frames.at(-1).caller) {
      if (!this.nodes.has(node)) {
        const [caller, kind, name, line] = this.packed.nodes.slice(4 * node - 4, 4 * node);
        this.nodes.set(node, { caller, kind: Places.kinds[kind], name: this.text(name), line: this.text(line) });
      }
      frames.push(this.nodes.get(node));
    }
    return frames.reverse();
  }

  // A place's line, and its frames from the inside out, with that line's marked.
  draw(place, heading) {
    const { site, own, operator, backward } = this.at(place);
    const frames = this.frames(place).reverse();
    if (frames.length === 0) return null;
    const marked = frames.find(({ line }) => line === site);
    const list = element("ol", { tabindex: 0, "aria-label": "Stack, innermost first" }, frames.map((frame) =>
      element("li", { class: frame === marked ? "marked" : frame.kind }, frame.name, " ", element("span", null, frame.line))));
    return element("div", { class: "stack" },
      element("p", null, `${heading} `, code(site), own && [", called from ", code(own)],
        operator && [", in ", code(operator)], backward && [", for ", code(backward)]),
      list);
  }
}
