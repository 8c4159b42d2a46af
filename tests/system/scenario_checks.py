"""What the two scenarios must show, checked alike on a live GPU and on recordings from one."""

from harness import stopwatch_counts

FILL = "fill(int*, unsigned long)"
COUNTS = [0, 1, 5, 10, 50, 200, 500, 1000]


def largest_free(process):
    (slow,) = [slow for slow in process.call("cudaFree")["slowest"] if slow["bytes"] == 64 << 20]
    return slow


def check_slow_free(test, unsynced, control):
    (finding,) = unsynced.findings()
    test.assertEqual(
        (finding["id"], finding["confidence"], finding["call"], finding["culprit"]),
        ("hidden-wait", "measured", "cudaFree", FILL),
    )
    slow = largest_free(unsynced)
    test.assertEqual(slow["culprit"], FILL)
    test.assertGreaterEqual(slow["culprit_ns"], 0.98 * slow["duration_ns"])
    control_ns = largest_free(control)["duration_ns"]
    test.assertAlmostEqual(slow["own_ns"], control_ns, delta=max(0.25 * control_ns, 300_000))
    test.assertEqual((control.findings(), control.call("cudaFree")["wait_ns"]), ([], 0))


def check_idle(test, process, kind):
    test.assertEqual(process.memory(kind, "allocations", "live", "peak"), (1000, 0, 1000))
    table = process["live_count"][kind]
    test.assertEqual(
        [(row["from"], row["to"], row["launch"]["count"]) for row in table["rows"]],
        [(count, count, 3000 if count else 6000) for count in COUNTS],
    )
    test.assertTrue(all(row["launch"]["p50_ns"] and row["sync"]["p50_ns"] for row in table["rows"]))
    if process["devices"][0]["concurrent_managed_access"] == 1:
        # It syncs after each empty kernel. With managed memory, a result may be read unseen.
        expected = ["needless-sync"] if kind == "pinned" and process["budget"] else []
        test.assertEqual(
            (table["effect"]["verdict"], process.finding_ids()), ("no effect", expected), table
        )


def check_counts(test, process, output):
    """In light, a call with no row of its own is counted under the driver call that it makes."""
    expected = stopwatch_counts(output)
    if process["mode"] == "light":
        for name in ("cudaMemcpyFromSymbol", "cudaStreamCreateWithFlags", "cudaDeviceGetAttribute"):
            expected.pop(name, None)
    else:
        test.assertEqual(sum(process.kernels().values()), expected["cudaLaunchKernel"])
    test.assert_counts(process, **expected)
    test.assertEqual(process["dropped"], 0)
