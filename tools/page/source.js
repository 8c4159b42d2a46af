// The source of the hottest kernels, with each line's share of the samples.

function sourceListing({ kernel, file, rows }, index) {
  const body = rows.map(([line, text, share, reason], i) => {
    const row = element("tr", i > 0 && rows[i - 1][0] + 1 < line ? { class: "after-gap" } : null,
      element("td", null, share === undefined ? "" : formats.share(share)),
      element("td", { class: "faint" }, String(line)), element("td", null, element("code", null, text)),
      element("td", null, reason ?? ""));
    row.style.setProperty("--heat", `${share > 0 ? 6 + 34 * share : 0}%`);
    return row;
  });
  const head = ["samples", "line", "source", "mostly"].map((text) => element("th", { scope: "col" }, text));
  return element("details", index < 3 ? { open: "" } : null,
    element("summary", null, `${shortName(kernel)}, in ${file}`),
    element("div", { class: "source" }, element("table", { "aria-label": `Source of ${shortName(kernel)}` },
      element("thead", null, element("tr", null, head)), element("tbody", null, body))));
}

const sourceSection = ({ sources }) =>
  sources.length > 0 && section("source", "Kernels' source", sources.map(sourceListing));
