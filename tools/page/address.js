// The address says which process and section are shown: "#timeline", or "#rank=3&at=timeline".

// A process goes by its rank, or else by whatever tells it from the others.
function processKey(index) {
  const own = merged.overview[index];
  const key = ["rank", "pid"].find((name) =>
    own[name] != null && merged.overview.filter((row) => row[name] === own[name]).length === 1);
  return key ? `${key}=${own[key]}` : `process=${index}`;
}

function addressOf(id, index = shownProcess) {
  return merged ? `#${processKey(index)}${id ? `&at=${id}` : ""}` : `#${id}`;
}

// `missing` names a process that the address asks for, and that this page has no details of.
function readAddress() {
  const hash = location.hash.slice(1);
  const asked = new URLSearchParams(hash);
  const id = hash.includes("=") ? asked.get("at") : hash;
  const usual = [opensOn, ...Object.keys(pages).map(Number)].find((index) => index in pages);
  const key = ["rank", "pid", "process"].find((name) => asked.has(name));
  if (!key) return { id, index: usual };
  const valueOf = (index) => (key === "process" ? index : pages[index].report[key]);
  const index = Object.keys(pages).find((one) => String(valueOf(one)) === asked.get(key));
  return index ? { id, index: Number(index) } : { id, index: usual, missing: `${key} ${asked.get(key)}` };
}

// With `arrive`, it goes to one thing in the section, and that gives it the focus.
function visit(id, arrive) {
  if (location.hash !== addressOf(id)) history.pushState(null, "", addressOf(id));
  document.getElementById(id).scrollIntoView();
  (arrive?.() ?? document.getElementById(id)).focus();
}

function link(id, text, arrive) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(id, arrive);
  };
  return element("a", { href: addressOf(id), onclick }, text);
}
