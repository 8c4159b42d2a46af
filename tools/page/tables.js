// The report's tables. Their columns and rows come with the data, so none is named here.

// By a column's type: the format of its cells, and how to make one, where it is not the value itself.
const cellTypes = {
  flag: ["text", (value) => (value ? "yes" : "no")],
  id: ["text"],
  sizes: ["text", (sizes) => sizes?.join("x").replace(/(x1)+$/, "")],
  prose: ["prose", (text) => text && longText(text, 240)],
  work: ["name", (work) => work && workName(work.name ?? work, work.kernels)],
  site: ["name", (site) => site ?? "(unknown)"],
};

// `more` has further columns of sortableTable.
function drawTable(label, { columns, rows, notes }, { firstRows, more = [] } = {}) {
  const drawn = columns.map(({ heading, type }, place) => {
    const [format, make = (value) => value] = cellTypes[type] ?? [type];
    return [heading, format, (row) => make(row[place])];
  });
  const table = rows.length > 0 ? sortableTable(label, rows, [...drawn, ...more], firstRows)
    : notes.length === 0 && note("None were recorded.");
  return Object.assign(element("div", null, table, notes.map((text) => note(text))), { mark: table?.mark });
}

const sitesIn = ({ columns, rows }) =>
  columns.flatMap(({ type }, place) => (type === "site" ? rows.map((row) => row[place]) : []));

// How to get lines, if any of these sites is only an offset.
const linesHint = (page, sites) => sites.some((site) => /\+0x[0-9a-f]+$/.test(site)) && note(page.lines_hint);
