"""cutrace serve, scraped by a real Prometheus. Everything listens on loopback."""

import re
import signal
import socket

from harness import cutrace, eventually, program, virtual_time
from serving import ServingTest, ask


def by_cause(metrics, name, run):
    pattern = rf'(?m)^cutrace_{name}{{.*pid="{run.child.pid}",.*cause="(.*)"}} (.*)'
    return {cause: float(seconds) for cause, seconds in re.findall(pattern, metrics)}


class Serve(ServingTest):
    @virtual_time
    def test_prometheus_answers_a_quantile_query(self):
        run = self.start_ready(program("static"), "service", mode="light", env={"RANK": "3"})
        prometheus = self.start_prometheus()
        query = (
            "histogram_quantile(0.5, sum by (le, rank) (rate(cutrace_call_duration_seconds_bucket"
            f'{{call="cudaStreamSynchronize", pid="{run.child.pid}"}}[1m]))) > 0'
        )
        ((labels, seconds),) = eventually(lambda: prometheus.query(query), 90)
        self.assertEqual(labels, {"rank": "3"})
        self.assertTrue(131e-6 < seconds < 263e-6, seconds)  # a kernel of 200 µs

    @virtual_time
    def test_gpu_time_only_rises_when_warm_up_is_found_and_is_whole_after_the_exit(self):
        run = self.start_ready(program("static"), "paced_steps", 20)
        self.pace(run, "w")
        before = self.scrape()
        self.pace(run, "s")
        after = self.scrape()
        idle = [by_cause(text, "budget_seconds", run)["unexplained"] for text in (before, after)]
        self.assertGreater(idle[0], idle[1])
        first, second = (by_cause(text, "gpu_time_seconds_total", run) for text in (before, after))
        self.assertEqual([cause for cause in first if second[cause] < first[cause]], [])
        self.assertAlmostEqual(second["busy"] - first["busy"], 3, delta=0.1)
        self.assertAlmostEqual(second["unexplained"] - first["unexplained"], 12, delta=0.3)

        self.pace(run, "s")
        budget = run.wait().process["budget"]
        ended = self.scrape()
        last = by_cause(ended, "gpu_time_seconds_total", run)
        self.assertAlmostEqual(sum(last.values()), budget["span_ns"] / 1e9, places=6)
        self.assertAlmostEqual(last["busy"], 6, delta=0.01)
        self.assertRegex(ended, rf'cutrace_process_running{{.*pid="{run.child.pid}"}} 0\n')

    def test_processes_come_and_go(self):
        run = self.start_ready(program("static"), "wait_for_input")
        gauge = re.compile(
            rf'cutrace_live_allocations{{.*pid="{run.child.pid}",kind="managed"}} 1\n'
        )
        eventually(lambda: gauge.search(ask(self.port, "/metrics")[1]))
        run.wait()
        eventually(lambda: f'pid="{run.child.pid}"' not in ask(self.port, "/metrics")[1])
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(10), 0)

    def test_it_only_reads_and_bounds_what_it_is_sent(self):
        self.assertEqual(ask(self.port, "/")[0], 404)
        self.assertEqual(ask(self.port, "/metrics", "POST")[0], 405)
        self.assertEqual(ask(self.port, "/metrics", "HEAD"), (200, ""))
        with socket.create_connection(("127.0.0.1", self.port), timeout=20) as silent:
            silent.sendall(b"GET /met")
            with (
                self.assertRaises(OSError),
                socket.create_connection(("127.0.0.1", self.port)) as long,
            ):
                long.sendall(b"GET /metrics HTTP/1.1\r\nX: " + b"x" * (64 << 20))
            self.assertEqual(ask(self.port, "/metrics")[0], 200)

    def test_a_bad_or_taken_address_is_named(self):
        for address in ("9776", "127.0.0.1:", "127.0.0.1:65536", "node1:80"):
            result = cutrace("serve", "--listen", address)
            self.assertEqual(result.returncode, 2)
            self.assertIn("needs an IP address and a port", result.stderr)
        taken = cutrace("serve", "--listen", f"127.0.0.1:{self.port}")
        self.assertIn("Address already in use; choose another", taken.stderr)
