// The timeline's events. timeline_data.cpp says how they are packed.

// All tracks' spans, in one set of arrays. A track owns those from `first` up to `last`.
function unpackSpans(timeline) {
  const spans = {};
  for (const key of ["start", "end", "reach", "wait"]) spans[key] = new Float64Array(timeline.spans);
  for (const key of ["name", "count", "link", "track", "device", "place"]) spans[key] = new Int32Array(timeline.spans);
  let span = 0;
  timeline.tracks.forEach((track, row) => {
    const bytes = atob(track.packed);
    let at = 0;
    const next = () => {
      for (let value = 0, scale = 1; ; scale *= 128) {
        const byte = bytes.charCodeAt(at++);
        value += (byte & 127) * scale;
        if (!(byte >= 128)) return value;
      }
    };
    track.first = span;
    track.last = span + track.spans;
    for (let start = 0, reach = 0; span < track.last; span++) {
      spans.start[span] = start += next();
      spans.end[span] = start + next();
      spans.reach[span] = reach = Math.max(reach, spans.end[span]);
      const word = next();
      spans.name[span] = word >> 5;
      spans.count[span] = word & 1 ? next() : 1;
      spans.wait[span] = word & 2 ? next() : 0;
      spans.link[span] = word & 4 ? next() : -1;
      spans.device[span] = word & 8 ? next() : -1;
      spans.place[span] = word & 16 ? next() : 0;
      spans.track[span] = row;
    }
  });
  return spans;
}

// What the timeline says of its selection.
function describeSpan({ spans, names, tracks, open }, span) {
  const { start, end, wait, link, name, count, track, device } = spans;
  const nameOf = (of) => shortName(names[name[of]]);
  const place = `at ${formats.time(start[span])} on ${tracks[track[span]].label}.`;
  if (open.has(span)) return `${nameOf(span)}, entered ${place} It had not returned.`;
  const what = count[span] > 1 ? `${formats.count(count[span])} short ${tracks[track[span]].kind === "state" ? "states" : "events"}` : nameOf(span);
  const role = tracks[track[span]].kind === "stream" ? "Its other end is" : "It was for";
  const gpu = device[span] >= 0 ? ` ${role} GPU ${device[span]}.` : "";
  const text = `${what}, ${formats.time(end[span] - start[span])}, ${place}${gpu}`;
  if (wait[span] > 0) {
    return `${text} It waited ${formats.time(wait[span])} for ${link[span] >= 0 ? nameOf(link[span]) : "GPU work"}.`;
  }
  return link[span] >= 0 ? `${text} Submitted by ${nameOf(link[span])}.` : text;
}
