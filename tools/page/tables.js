// The tables of one process.

const times = (...names) => names.map((name) => [name, "time", `${name}_ns`]);
const workColumn = (heading) => [heading, "name", (row) => workName(row.name, row.kernels)];
const tableOf = (label, rows, columns, order) =>
  rows.length > 0 ? sortableTable(label, rows, columns, order) : note("None were recorded.");

// How to get lines, if any of these rows has only an offset for its site.
const linesHint = (page, rows) => rows.some((row) => /\+0x[0-9a-f]+$/.test(row.site)) && note(page.lines_hint);

function makeTables({ report, now_ns: now }) {
  const count = ["count", "count", "count"];
  const mean = ["mean", "time", (row) => row.total_ns / row.count];
  const site = ["site", "name", (row) => row.site ?? "(unknown)"];
  const sizes = (key) => (row) => row[key]?.join("x").replace(/(x1)+$/, "");
  const { time } = report;
  const parts = [["start-up", time.startup_ns], ["waiting for the GPU", time.waiting_ns],
    ["copying", time.copying_ns], ["allocating", time.allocating_ns], ["launching", time.launching_ns],
    ["other", time.other_ns], ["the tracer", time.tracer_ns]];
  return {
    open: tableOf("Open calls", report.open_calls, [["call that had not returned", "name", "name"],
      ["thread", "text", "thread"], ["entered at", "time", "start_ns"],
      ...(report.state === "running" ? [["open for", "time", "age_ns"]] : [])]),
    unfinished: tableOf("Unfinished launches", report.unfinished_launches, [
      workColumn("not known to have finished"), ["launches", "count", "count"],
      ["oldest's age", "time", (row) => Math.max(now - row.start_ns, 0)], ["thread", "text", "thread"],
      ["launched at", ...site.slice(1)]]),
    time: tableOf("Time in CUDA calls", parts,
      [["part", "text", 0], ["time", "time", 1], ["share", "share", (row) => row[1] / time.total_ns || 0]]),
    calls: tableOf("Calls", report.calls, [["call", "name", "name"], count, ["errors", "count", "errors"],
      ...times("total", "min", "p50", "p90", "p99", "max"), ["waiting", "time", "wait_ns"]]),
    kernels: tableOf("GPU work", [...report.kernels, ...report.graphs, ...report.transfers],
      [workColumn("name"), count, ...times("total", "min"), mean, ...times("max")],
      (a, b) => b.total_ns - a.total_ns),
    allocations: tableOf("Allocations", report.allocations, [site, ["call", "text", "call"],
      ["kind", "text", "kind"], ["allocations", "count", "allocations"], ["live", "count", "live"],
      ["live size", "bytes", "live_bytes"], ["oldest", "time", "max_age_ns"]]),
    paging: tableOf("Paging", report.paging.allocations, [site, ["GPU faults", "count", "gpu_faults"],
      ["CPU faults", "count", "cpu_faults"], ["faulting", "time", "fault_ns"],
      ["to the GPU", "bytes", "to_device_bytes"], ["to the host", "bytes", "to_host_bytes"]]),
    launches: tableOf("Launches", report.launches, [workColumn("kernel"), count, ...times("total"),
      ["grid", "text", sizes("grid")], ["block", "text", sizes("block")], ["cluster", "text", sizes("cluster")],
      ["registers", "count", "registers"],
      ["shared", "bytes", (row) => row.static_shared_bytes + row.dynamic_shared_bytes],
      ["SMs", "text", (row) => row.multiprocessors && `${row.multiprocessors}${row.green_context ? ", green" : ""}`],
      ["waves", "ratio", "waves_per_sm"], ["occupancy", "percent", "occupancy_percent"],
      ["limited by", "text", "limited_by"], ["queued", "time", "mean_queued_ns"]]),
    counters: tableOf("Counters", report.counters ?? [], [["launch", "count", "launch"], workColumn("kernel"),
      ["verdict", "prose", (row) => row.verdict ?? row.problem],
      ...["compute", "memory", "DRAM", "L2", "L1", "occupancy"]
        .map((name) => [name, "percent", `${name.toLowerCase()}_percent`]),
      ["cycles", "count", "cycles"], ...times("duration")]),
    ranges: tableOf("NVTX ranges", report.ranges,
      [["name", "prose", (row) => longText(row.name)], ["style", "text", "style"], count, ...times("total", "min", "max")]),
  };
}
