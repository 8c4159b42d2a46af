// What the page says of several processes together.

const processName = ({ rank, pid, host }) => `${rank == null ? "" : `rank ${rank}, `}pid ${pid} on ${host}`;

const shownJob = () => jobs.find(({ overview }) => overview.some(({ index }) => index === shownProcess));
const ofJob = ({ job }) => (jobs.length > 1 && job ? ` of job ${job}` : "");

function processLink(index, text = processName(merged.overview[index])) {
  return index in pages ? element("a", { href: addressOf("", index) }, text) : text;
}

function listed(items, most = 16) {
  const shown = items.slice(0, most).flatMap((item) => [", ", item]).slice(1);
  return items.length > most ? [shown, ` and ${formats.count(items.length - most)} more`] : shown;
}

// What went wrong anywhere in the job, whichever process is shown.
function jobWarnings() {
  const byWarning = new Map();
  merged.overview.forEach(({ rank, pid, job }, index) => {
    const { ending, notices } = states[index];
    const other = index !== shownProcess && notices.some((notice) => notice.is_warning);
    const warning = ending.is_warning ? sentenceCase(ending.text) : other && "Other processes with warnings";
    if (!warning) return;
    if (!byWarning.has(warning)) byWarning.set(warning, []);
    byWarning.get(warning).push(processLink(index, (rank == null ? `pid ${pid}` : `rank ${rank}`) + ofJob({ job })));
  });
  return [
    ...jobs.map(({ job, missing_ranks: missing }) => missing.length > 0 && [
      `No capture for ${missing.length > 1 ? "ranks" : "rank"} `, listed(missing),
      `${ofJob({ job })}. The job's figures are incomplete.`]),
    ...[...byWarning].map(([warning, processes]) => [`${warning}: `, listed(processes), "."]),
  ].filter(Boolean);
}

// Those that lead the text report too. The shown process has its own failure beside them.
function jobFindings() {
  return shownJob().findings.filter(({ is_failure: isFailure, advice, longest_in: { index } }) => advice || (isFailure && index !== shownProcess))
    .map(({ id, summary, advice, longest_in: { index } }) =>
      [element("strong", null, id), `: ${summary} ${advice ?? ""} See `, processLink(index), "."]);
}

function processChoice() {
  const onchange = (event) => {
    history.pushState(null, "", addressOf("", Number(event.target.value)));
    followAddress();
    document.querySelector("header select").focus();
  };
  return element("label", { class: "controls" }, "Process", element("select", { onchange },
    Object.keys(pages).map((key) => element("option",
      { value: key, selected: Number(key) === shownProcess ? "" : null }, processName(pages[key].report) + ofJob(pages[key].report)))));
}

function jobSection() {
  const warnings = (index) => {
    const texts = states[index].notices.filter((notice) => notice.is_warning).map((notice) => notice.text);
    return texts.length > 0 ? opening(String(texts.length), ...texts) : null;
  };
  return section("processes", `All ${merged.overview.length} processes`,
    sortableTable("Processes", merged.overview, [["process", "text", (row) => processLink(row.index)],
      ...(jobs.length > 1 ? [["job", "text", "job"]] : []),
      ["state", "text", (row) => stateName(row.state, states[row.index].ending)],
      ["warnings", "text", (row) => warnings(row.index)],
      ["run", "time", "run_ns"], ["in CUDA", "time", "in_cuda_ns"], ["waiting", "time", "waiting_ns"],
      ["GPU busy", "time", (row) => row.devices.length > 0 ? Math.max(...row.devices.map((gpu) => gpu.busy_ns)) : null],
      ...(merged.overview.some((row) => row.busiest_gpu != null) ? [["busiest GPU", "text", "busiest_gpu"]] : []),
      ["top finding", "text", "top_finding"]]),
    Object.keys(pages).length < merged.overview.length &&
      note("Only the linked ones are in this page. Report on another's capture to see it."),
    shownJob().communication.length > 0 && [element("h2", null, `Communication${ofJob(shownJob())}`),
      sortableTable("Communication by rank", shownJob().communication, [["rank", "text", "rank"], ["hidden", "share", "hidden_share"],
        ["exposed", "share", "exposed_share"], ["waiting for a peer", "share", "waiting_share"], ["came last", "count", "times_last"]])],
    element("h2", null, `Calls${ofJob(shownJob())}, merged`),
    drawTable("Calls, merged", shownJob().calls),
    element("h2", null, `GPU work${ofJob(shownJob())}, merged`),
    drawTable("GPU work, merged", shownJob().gpu_work));
}
