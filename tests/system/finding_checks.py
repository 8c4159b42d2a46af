"""What each workload must raise, checked alike on a live GPU and on recordings from one."""

from collections import namedtuple

STEP = "step(unsigned int*, unsigned long)"
INCREMENT = "increment(int*)"

# `light` is the confidence in that mode, or None where it cannot see the cause.
Expected = namedtuple("Expected", "id call culprit light")
WORKLOADS = {
    "slow_free": Expected("hidden-wait", "cudaFree", "fill(int*, unsigned long)", "likely"),
    "first_use": Expected("first-use", "cuLibraryLoadData", None, "likely"),
    "page_faults": Expected("page-faults", "cudaMallocManaged", INCREMENT, None),
    "ping_pong": Expected("ping-pong", "cudaMallocManaged", INCREMENT, None),
    "alloc_churn": Expected("alloc-churn", "cudaMalloc", None, "measured"),
    "leak": Expected("leak", "cudaMalloc", None, "measured"),
    "costly_query": Expected("costly-query", "cudaDeviceGetAttribute", None, "measured"),
    "readback_stall": Expected("readback-stall", "cudaMemcpy", STEP, "likely"),
    "pageable_copy": Expected("pageable-copy", "cudaMemcpyAsync", "pageable memory", "likely"),
    "default_stream": Expected("default-stream", "cudaLaunchKernel", STEP, None),
    "launch_bound": Expected("launch-bound", "cudaLaunchKernel", STEP, "likely"),
    "queue_full": Expected("queue-full", "cudaLaunchKernel", STEP, "likely"),
    "launch_blocking": Expected("launch-blocking", "cudaLaunchKernel", STEP, "measured"),
    "pool_release": Expected(
        "pool-release", "cudaMallocAsync", "the pool's release threshold", "measured"
    ),
    "thread_contention": Expected(
        "thread-contention", "cudaLaunchKernel", "cudaHostAlloc", "likely"
    ),
}
# What the budget of `light` shows of a cause that it cannot see: here, the host's page faults.
SYMPTOMS = {"ping_pong": [("host-work", "likely")]}


def check_finding(test, name, process):
    """Returns the workload's one finding, if the mode can see it."""
    expected = WORKLOADS[name]
    full = process["mode"] == "full"
    confidence = expected.light if not full or name == "thread_contention" else "measured"
    found = process.findings()
    symptoms = SYMPTOMS.get(name, []) if process["budget"] else []
    test.assertEqual(
        [(finding["id"], finding["confidence"]) for finding in found],
        [(expected.id, confidence)] if confidence else symptoms,
        [finding["summary"] for finding in found],
    )
    if full:
        test.assertEqual((found[0]["call"], found[0]["culprit"]), (expected.call, expected.culprit))
    test.assertEqual(process["dropped"], 0)
    return found[0] if confidence else None
