"""cutrace serve, scraped by a real Prometheus. Everything listens on loopback."""

import http.client
import json
import re
import signal
import socket
import subprocess
import urllib.parse

from harness import (
    COMMAND,
    TracingTest,
    clean_environment,
    cutrace,
    eventually,
    installed_tool,
    missing,
    program,
    virtual_time,
)


def ask(port, path, method="GET", **options):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request(method, path, **options)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


class Serve(TracingTest):
    def background(self, *words, **options):
        child = subprocess.Popen(words, env=clean_environment(), text=True, **options)
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def setUp(self):
        self.server = self.background(COMMAND, "serve", "--listen", ":0", stderr=subprocess.PIPE)
        line = self.server.stderr.readline()
        if "built without" in line:
            missing("libmicrohttpd")
        self.port = int(re.fullmatch(r"cutrace: serving http://127.0.0.1:(\d+)/metrics\n", line)[1])

    @virtual_time
    def test_prometheus_answers_a_quantile_query(self):
        prometheus = installed_tool("prometheus")
        run = self.start_ready(program("static"), "service", mode="light", env={"RANK": "3"})
        folder = self.new_folder()
        job = {"job_name": "cutrace", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        self.background(
            prometheus,
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{port}",
            stderr=subprocess.DEVNULL,
        )
        query = (
            "histogram_quantile(0.5, sum by (le, rank) (rate(cutrace_call_duration_seconds_bucket"
            f'{{call="cudaStreamSynchronize", pid="{run.child.pid}"}}[1m]))) > 0'
        )

        def answer():
            try:
                status, text = ask(port, f"/api/v1/query?query={urllib.parse.quote(query)}")
            except OSError:
                return None
            return status == 200 and json.loads(text)["data"]["result"]

        (result,) = eventually(answer, 90)
        self.assertEqual(result["metric"], {"rank": "3"})
        self.assertTrue(131e-6 < float(result["value"][1]) < 263e-6, result)  # a kernel of 200 µs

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
