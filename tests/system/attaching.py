"""What the tests of cutrace attach share."""

import collections
import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

from harness import (
    COMMAND,
    SPIN,
    TracingTest,
    clean_environment,
    cutrace,
    eventually,
    installed_tool,
    output_of,
    program,
    report,
)

ROUTES = ("light", None)
RECORDING, RELEASED, CUPTI_STAYS = 3, 5, 6


def attach_words(run, length, *more):
    return ["attach", str(run.child.pid), "--for", length, "-o", run.folder / "windows", *more]


def window_files(run):
    return sorted(run.folder.glob("windows/*.cutrace"))


def state_of(path):
    return struct.unpack("<Q", path.read_bytes()[352:360].ljust(8, b"\0"))[0]


def window_states(run):
    return [state_of(path) for path in window_files(run)]


def count_so_far(path, call):
    """From the one output that reads no events, of which a busy window soon has millions."""
    text = output_of("export", "--format", "prometheus", path)
    return sum(map(int, re.findall(rf'_count{{.*call="{call}"}} (\d+)', text)))


def has_enough(path):
    """A stall can leave a window of any fixed length empty."""
    return count_so_far(path, "cudaLaunchKernel") > 50


def wait_for_launches(run):
    eventually(lambda: window_states(run) == [RECORDING] and has_enough(*window_files(run)))


def strays(path):
    """How many pieces of work have no launch, and how many launches have no work.

    CUPTI records work before it reports calls, for as long as the window's thread is kept waiting.
    So this counts from the first call that was surely made afterwards: a thread's second.
    """
    events = json.loads(output_of("export", "--format", "perfetto", path))["traceEvents"]
    by_thread, work = collections.defaultdict(list), set()
    for event in events:
        if event.get("cat") == "kernel":
            work.add(event["args"]["correlation"])
        elif event["ph"] == "X" and "Launch" in event["name"]:
            by_thread[event["tid"]].append(event["args"]["correlation"])
    first = min(sorted(ids)[1] for ids in by_thread.values() if len(ids) > 1)
    launches = set().union(*by_thread.values())
    return sum(one >= first for one in work - launches), len(launches - work)


def window_of(run):
    (window,) = report(run.folder / "windows")
    return window


def has_window_mapped(run):
    return "/windows/" in Path(f"/proc/{run.child.pid}/maps").read_text()


def tell(run, requests):
    """Gives a service each request, and waits for its answer."""
    for request in requests:
        os.write(run.child.stdin.fileno(), request.encode())
        assert run.child.stdout.readline() == "done\n"


class AttachingTest(TracingTest):
    def start_attach(self, run, length, *more):
        child = subprocess.Popen(
            [COMMAND, *attach_words(run, length, *more)],
            env=clean_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def record_window(self, run, *more, until=has_enough):
        """Closes a window once it holds enough, and returns its file and the command's output."""
        earlier = set(window_files(run))
        eventually(lambda: all(state_of(path) >= RELEASED for path in earlier))
        attach = self.start_attach(run, "1h", *more)

        def recording():
            assert attach.poll() is None, attach.communicate()[1]
            return [
                path for path in set(window_files(run)) - earlier if state_of(path) == RECORDING
            ]

        (path,) = eventually(recording, 60)
        eventually(lambda: until(path))
        attach.send_signal(signal.SIGINT)
        output = attach.communicate(timeout=120)
        self.assertEqual(attach.returncode, 0, output[1])
        return path, *output

    def service(self, mode, *words, **options):
        if mode is None:
            installed_tool("gdb", "cuda-gdb")
        return self.start_ready(*(words or (program("static"), "service")), mode=mode, **options)

    def assert_records(self, run, *more):
        path, text, _ = self.record_window(run, "--format", "json", *more)
        (printed,) = json.loads(text)["processes"]
        self.assertEqual(printed["calls"], self.assert_sound(path)["calls"])

    def assert_refused(self, run, cause, *more, length="100ms"):
        result = cutrace(*attach_words(run, length, *more))
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, cause)
        self.assertIsNone(run.child.poll())

    def assert_sound(self, path):
        (window,) = report(path)
        self.assertEqual((window["mode"], window["attached"], window["dropped"]), ("full", True, 0))
        launches = window.call("cudaLaunchKernel")["count"]
        self.assertGreater(launches, 3)
        self.assertGreaterEqual(window.kernels()[SPIN], launches)
        graphs = sum(graph["count"] for graph in window["graphs"])
        self.assertAlmostEqual(graphs, window.kernels()[SPIN], delta=1)
        self.assertIn(strays(path), [(0, 0), (1, 0)])  # a launch may be under way at the end
        self.assertGreater(window.call("cudaStreamSynchronize")["wait_ns"], 0)
        self.assertLessEqual(window.memory("device", "live")[0], 50)
        self.assertGreater(window["earlier_frees"], 0)
        self.assertNotIn("leak", window.finding_ids())
        return window
