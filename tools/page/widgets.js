// Elements, numbers and tables. Text from a capture only ever becomes a text node.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) made.append(child);
    else if (child != null && child !== false) made.append(printable(String(child)));
  }
  return made;
}

const note = (...text) => element("p", { class: "faint" }, text);
const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Controls, and characters that reorder the text around them, are spelled out.
function printable(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// Template arguments go first, then parameters, then the end.
function shortName(name, width = 90) {
  for (const [open, close] of ["<>", "()"]) {
    if (name.length <= width) return name;
    let depth = 0;
    let kept = "";
    for (const letter of name.replaceAll("(anonymous namespace)::", "")) {
      if (letter === close && depth > 0 && --depth === 0) kept += "...";
      if (depth === 0) kept += letter;
      if (letter === open) depth++;
    }
    if (depth === 0) name = kept;
  }
  return name.length <= width ? name : `${name.slice(0, width - 3)}...`;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const formats = {
  text: (value) => value,
  name: (value) => shortName(value),
  label: (value) => (value.length > 90 ? `${value.slice(0, 87)}...` : value),
  count: (value) => value.toLocaleString("en-US"),
  time: (value) => scaled(value, 1000, ["ns", "µs", "ms", "s"]),
  bytes: (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  ratio: (value) => value.toFixed(2),
  percent: (value) => `${value.toFixed(1)}%`,
  share: (value) => `${(100 * value).toFixed(1)}%`,
};

// A column is [heading, format, key or function]. The result has mark(test), to point out a row.
function sortableTable(label, rows, columns) {
  const firstRows = 25;
  const valueOf = (row, [, , key]) => (typeof key === "function" ? key(row) : row[key]);
  const isText = (column) => ["text", "name", "label"].includes(column[1]);
  const body = element("tbody");
  const more = element("button", { onclick: () => fill(Infinity) }, `Show all ${rows.length}`);
  let shown = firstRows;
  let marked;
  rows = [...rows];

  function cell(row, column) {
    const value = valueOf(row, column);
    if (value instanceof Node) return element("td", { class: "text" }, value);
    const text = value == null ? "-" : formats[column[1]](value);
    const title = isText(column) && value != null && text !== value ? printable(value) : null;
    return element("td", { class: isText(column) ? `text ${column[1]}` : null, title }, text);
  }

  function fill(limit = shown) {
    shown = limit;
    more.hidden = rows.length <= shown;
    body.replaceChildren();
    for (const row of rows.slice(0, shown)) {
      const cells = columns.map((column) => cell(row, column));
      body.append(element("tr", { class: row === marked ? "marked" : null }, cells));
    }
  }

  function sortBy(column, heading) {
    const was = heading.getAttribute("aria-sort");
    const ascending = was === null ? isText(column) : was === "descending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const key = (row) => valueOf(row, column)?.textContent ?? valueOf(row, column);
    const order = isText(column)
      ? (a, b) => String(a ?? "").localeCompare(b ?? "", "en", { numeric: true })
      : (a, b) => (a ?? -1) - (b ?? -1);
    rows.sort((a, b) => (ascending ? 1 : -1) * order(key(a), key(b)));
    fill();
  }

  const headings = columns.map((column) => {
    const heading = element("th", { scope: "col", class: isText(column) ? "text" : null });
    heading.append(element("button", { onclick: () => sortBy(column, heading) }, column[0]));
    return heading;
  });
  fill();
  const head = element("thead", null, element("tr", null, headings));
  const table = element("table", { "aria-label": label }, head, body);
  return Object.assign(element("div", { class: "scroll" }, table, more), {
    mark(test) {
      marked = rows.find(test);
      fill(Math.max(shown, rows.indexOf(marked) + 1));
    },
  });
}
