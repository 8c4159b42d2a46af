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

function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const formats = {
  text: (value) => value,
  name: (value) => value,
  prose: (value) => value,
  label: (value) => (value.length > 90 ? `${value.slice(0, 87)}...` : value),
  count: (value) => Math.round(value).toLocaleString("en-US"),
  time: (value) => scaled(value, 1000, ["ns", "µs", "ms", "s"]),
  bytes: (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  ratio: (value) => value.toFixed(2),
  percent: (value) => `${value.toFixed(1)}%`,
  share: (value) => `${(100 * value).toFixed(1)}%`,
};

// A column is [heading, format, key or function].
// The result has mark(place), which points out that one of `given` and returns its element.
function sortableTable(label, given, columns, firstRows = 25) {
  const rows = [...given];
  const valueOf = (row, [, , key]) => (typeof key === "function" ? key(row) : row[key]);
  const isText = (column) => ["text", "name", "prose"].includes(column[1]);
  const body = element("tbody");
  const more = element("button", { onclick: () => fill(Infinity) }, `Show all ${rows.length}`);
  let shown = firstRows;
  let marked;

  function cell(row, column) {
    const value = valueOf(row, column);
    const shown = value == null ? "-" : formats[column[1]](value);
    return element("td", { class: isText(column) ? `text ${column[1]}` : null }, shown);
  }

  function fill(limit = shown) {
    shown = limit;
    more.hidden = rows.length <= shown;
    body.replaceChildren();
    for (const row of rows.slice(0, shown)) {
      const cells = columns.map((column) => cell(row, column));
      body.append(element("tr", row === marked ? { class: "marked", tabindex: -1 } : null, cells));
    }
  }

  function sortBy(column, heading) {
    const was = heading.getAttribute("aria-sort");
    const ascending = was === null ? isText(column) : was === "descending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const keys = new Map(rows.map((row) => {
      const value = valueOf(row, column);
      return [row, value?.textContent ?? value];
    }));
    const order = isText(column)
      ? (a, b) => String(a ?? "").localeCompare(b ?? "", "en", { numeric: true })
      : (a, b) => (a ?? -1) - (b ?? -1);
    rows.sort((a, b) => (ascending ? 1 : -1) * order(keys.get(a), keys.get(b)));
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
    mark(place) {
      marked = given[place];
      fill(Math.max(shown, rows.indexOf(marked) + 1));
      return body.querySelector(".marked");
    },
  });
}
