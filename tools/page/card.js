// The card's state: curves under the timeline's tracks, and charts of the whole run.

// Each chart's title, its format, and its lines.
const cardFigures = [
  ["SM clock", "count", [["MHz", "sm_mhz"]]],
  ["Power and temperature", "count", [["W", "watts"], ["°C", "celsius"]]],
  ["Activity", "share", [["SMs", "sm_share"], ["tensor cores", "tensor_share"], ["DRAM", "dram_share"]]],
  ["Lost time", "share", [["held by power", "power_share"], ["held by heat", "heat_share"], ["other processes", "others_share"]]],
];

// For each card, the figures that were ever above 0.
function shownCardFigures({ card_over_time: all }) {
  const cards = [...new Set(all.map(({ device }) => device))];
  return cards.flatMap((card) => {
    const slices = all.filter(({ device }) => device === card);
    return cardFigures.map(([title, format, lines]) =>
      ({ card, title, format, slices, lines: lines.filter(([, key]) => slices.some((slice) => slice[key] > 0)) }));
  }).filter(({ lines }) => lines.length > 0);
}

const cardCharts = (report) => shownCardFigures(report).map(({ card, title, format, slices, lines }) =>
  chart(`${title}, card ${card}`, slices, ["at", "time", "from_ns"],
    lines.map(([label, key]) => [label, format, key]), { stepped: true }));

const cardCurves = (report) => shownCardFigures(report).flatMap(({ card, format, slices, lines }) =>
  lines.map(([label, key]) => ({ label: `card ${card} ${label}`, key, format, slices,
    top: format === "share" ? 1 : Math.max(...slices.map((slice) => slice[key])) })));

function drawCurve(timeline, pen, colors, { key, format, slices, top }, y) {
  const room = Timeline.rowHeight - 6;
  let labelledTo = 0;
  const labels = [];
  pen.fillStyle = colors.faint;
  pen.globalAlpha = 0.35;
  for (const slice of slices) {
    if (slice[key] === null || slice.to_ns < timeline.from || slice.from_ns > timeline.to) continue;
    const [left, right] = [Math.max(slice.from_ns, timeline.from), Math.min(slice.to_ns, timeline.to)]
      .map((time) => timeline.xOf(time));
    const height = room * Math.min(slice[key] / top, 1);
    pen.fillRect(left, y + 3 + room - height, right - left, height);
    if (left < labelledTo) continue;
    labels.push([formats[format](slice[key]), left + 4, y + Timeline.rowHeight / 2]);
    labelledTo = left + 90;
  }
  pen.globalAlpha = 1;
  pen.fillStyle = colors.ink;
  for (const label of labels) pen.fillText(...label);
}
