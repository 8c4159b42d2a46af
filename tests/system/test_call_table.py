"""The call table against CUDA's own headers, and what its rows mean.

CUTRACE_TEST_HEADERS lists the include folders of more toolkits, with colons between.
"""

import json
import os
import re
import signal
import unittest
from pathlib import Path

from harness import (
    BUILD,
    MODES,
    PROGRAMS,
    ROOT,
    SPIN,
    TracingTest,
    doubles_only,
    needs_native,
    virtual_time,
)

TABLE = (ROOT / "libtrace/calls/calls.def").read_text()
ROWS = dict(re.findall(r'^CALL\((\w+), \w+, "\w*", (\w+),', TABLE, re.MULTILINE))
RUNTIME_CALLS = dict(re.findall(r'^CALL\(\w+, \w+, "(\w+)", (\w+),', TABLE, re.MULTILINE)) | {
    name: ROWS[row] for name, row in re.findall(r"^ALIAS\((\w+), (\w+)\)", TABLE, re.MULTILINE)
}

KINDS = {
    "copy": r"Memcpy|Memset|Prefetch",
    "allocate": r"Malloc|MemAlloc|HostAlloc|HostRegister|MemCreate|Array(3D)?Create",
    "free": r"Free|HostUnregister|MemRelease|ArrayDestroy",
    "launch": r"Launch(?!HostFunc)",
    "sync": r"Synchronize",
}
# Nodes are only described by these, and address ranges hold no memory.
NOT_WORK = r"Node|cuMemAddressFree"


def include_folders():
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    own = set(re.findall(r"-isystem(\S+)", " ".join(entry["command"] for entry in commands)))
    more = filter(None, os.environ.get("CUTRACE_TEST_HEADERS", "").split(":"))
    return [*map(Path, {*own, "/usr/include"}), *map(Path, more)]


def read_headers(*names):
    paths = [folder / name for folder in include_folders() for name in names]
    return "".join(path.read_text() for path in paths if path.exists())


def kind_of(call):
    kinds = [kind for kind, pattern in KINDS.items() if re.search(pattern, call)]
    return kinds[0] if kinds and not re.search(NOT_WORK, call) else None


class Headers(unittest.TestCase):
    maxDiff = None

    def test_every_copy_fill_allocation_launch_and_sync_has_a_row_of_its_kind(self):
        headers = read_headers("cuda.h", "cuda_runtime_api.h")
        calls = set(re.findall(r"(?:CUDAAPI|CUDARTAPI) +(cu[A-Za-z0-9]+)\w*\(", headers))
        wanted = {call: kind_of(call) for call in calls if kind_of(call)}
        self.assertGreater(len(wanted), 100)
        known = ROWS | RUNTIME_CALLS
        self.assertEqual(
            {call: kind for call, kind in wanted.items() if known.get(call) != kind}, {}
        )

    def test_every_current_spelling_of_a_row_is_exported(self):
        exported = set(re.findall(r"(\w+);", (BUILD / "libtrace/preload/exports.map").read_text()))
        symbols = set(re.findall(r"CBID_(cu\w+)", read_headers("cupti_driver_cbid.h")))
        self.assertGreater(len(symbols), 500)
        # Where a _v2 alone is exported, the plain name is the 32-bit call from before CUDA 3.2.
        # CUPTI names two more that no header has.
        self.assertEqual(
            {
                symbol
                for symbol in symbols - exported - {"cuMemcpy_v2", "cuMemHostAlloc_v2"}
                if symbol.split("_")[0] in ROWS and f"{symbol}_v2" not in exported
            },
            set(),
        )


def hidden_waits(process):
    return [finding for finding in process.findings() if finding["id"] == "hidden-wait"]


@virtual_time
class Meaning(TracingTest):
    def test_freeing_an_array_is_a_hidden_wait(self):
        for mode in MODES:
            (wait,) = hidden_waits(self.scenario("free_array", mode=mode).process)
            self.assertEqual(wait["culprit"], SPIN)
            self.assertIn(wait["call"], ("cudaFreeArray", "cuArrayDestroy"))

    @doubles_only
    def test_a_sync_by_another_name_is_no_hidden_wait(self):
        process = self.scenario("old_sync").process
        self.assertEqual(process.finding_ids(), [])
        self.assertGreater(process.call("cudaThreadSynchronize")["wait_ns"], 0)

    def test_a_free_after_a_copy_on_the_device_still_waits_for_the_kernel(self):
        for mode in MODES:
            for source, waiter in (("device", "Free"), ("managed", "cpy")):
                with self.subTest(mode=mode, source=source):
                    process = self.scenario("copy_on_device", source, "free", mode=mode).process
                    waits = hidden_waits(process)
                    self.assertEqual(
                        [(wait["call"].endswith(waiter), wait["culprit"]) for wait in waits],
                        [(True, SPIN)],
                    )

    @needs_native
    def test_a_copy_on_the_device_does_not_show_that_a_launch_has_finished(self):
        for source, unfinished in (("device", [SPIN]), ("managed", [])):
            run = self.scenario("copy_on_device", source, mode="light", status=-signal.SIGKILL)
            self.assertEqual(
                [launch["name"] for launch in run.process["unfinished_launches"]], unfinished
            )

    def test_each_copy_of_a_batch_is_counted(self):
        for mode in MODES:
            run = self.scenario("batch_copy", mode=mode, status=None)
            if run.status == 64:
                self.skipTest("built before CUDA 13")
            self.assert_counts(run.process, cudaMemcpyBatchAsync=1)
            self.assertEqual(
                [(copy["count"], copy["bytes"]) for copy in run.process["transfers"]],
                [(3, 600)] if mode == "full" else [],
            )

    @doubles_only
    def test_memory_in_a_locality_domain_is_the_devices(self):
        for location, kind in ((1, "device"), (2, "pinned"), (3, "pinned"), (6, "device")):
            process = self.trace(PROGRAMS / "driver_program", "create_at", location).process
            self.assertEqual(process.memory(kind, "live"), (1,))
