// Long names of GPU work. They were shortened together, so no two of them look alike.

const shortNames = new Map(data.short_names.map(([whole, forTable, forBar]) => [whole, { forTable, forBar }]));
const shortName = (name) => shortNames.get(name)?.forTable ?? name;
const code = (text) => element("code", null, text);

// Text that opens to show more, by mouse or by keyboard.
function opening(summary, ...wholes) {
  return element("details", { class: "whole" }, element("summary", null, summary), wholes.map(code));
}

// A graph's own name has its kernels' cut short.
function workName(name, kernels = []) {
  const members = kernels.map((kernel) => `${kernel.nodes} x ${kernel.name}`);
  const isWhole = shortName(name) === name && kernels.every((kernel) => name.includes(kernel.name));
  return isWhole ? name : opening(shortName(name), name, ...members);
}

const longText = (text, most) => (text.length <= most ? text : opening(formats.label(text), text));

// For each name: its forms, longest first, and how much of the last it takes to tell it from the others.
function barLabels(names) {
  const labels = names.map((name) => {
    const forms = [shortName(name), shortNames.get(name)?.forBar ?? name].map(printable);
    return { forms, last: forms[1], needed: 0 };
  });
  const sorted = [...labels].sort((a, b) => (a.last < b.last ? -1 : Number(a.last > b.last)));
  for (let i = 1; i < sorted.length; i++) {
    const [a, b] = [sorted[i - 1], sorted[i]];
    if (a.last === b.last) continue;
    let same = 0;
    while (a.last[same] === b.last[same]) same++;
    for (const label of [a, b]) label.needed = Math.max(label.needed, same + 1);
  }
  return labels;
}

// With `mustDiffer`, a bar has no label rather than one that another name's bar could have.
function labelIn({ forms, last, needed }, letters, mustDiffer) {
  return forms.find((form) => form.length <= letters) ?? (mustDiffer && needed > letters ? "" : last.slice(0, letters));
}
