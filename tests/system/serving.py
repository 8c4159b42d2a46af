"""cutrace serve and a real Prometheus, for tests. Everything listens on loopback."""

import http.client
import json
import re
import socket
import subprocess
import time
import urllib.parse

from harness import COMMAND, TracingTest, clean_environment, eventually, installed_tool, missing


def ask(port, path, method="GET", **options):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request(method, path, **options)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


class Prometheus:
    def __init__(self, port):
        self.port = port

    def is_ready(self):
        try:
            return ask(self.port, "/-/ready")[0] == 200
        except OSError:
            return False

    def get(self, path, **parameters):
        status, text = ask(self.port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def query(self, query, **parameters):
        """Each series' labels and value, in the order that Prometheus gives."""
        result = self.get("query", query=query, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]


class ServingTest(TracingTest):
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

    def pace(self, run, letter):
        """Lets the scenario paced_steps go on for 15 s of virtual time, which then stands still."""
        print(letter, end="", file=run.child.stdin, flush=True)
        self.assertEqual(run.child.stdout.readline(), "ready\n")

    def scrape(self):
        time.sleep(0.55)  # for half a second, the last answer is given again
        return ask(self.port, "/metrics")[1]

    def start_prometheus(self, history=None):
        """It scrapes every second. `history` has the text of earlier scrapes, by their times."""
        folder = self.new_folder()
        if history:
            samples = [
                f"{line} {when}\n"
                for when, text in history.items()
                for line in text.splitlines()
                if not line.startswith("#")
            ]
            (folder / "history").write_text("".join(samples) + "# EOF\n")
            fill = ["tsdb", "create-blocks-from", "openmetrics", "history", "data"]
            subprocess.run(
                [installed_tool("promtool"), *fill], cwd=folder, check=True, capture_output=True
            )
        job = {"job_name": "cutrace", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            prometheus = Prometheus(spare.getsockname()[1])
        self.background(
            installed_tool("prometheus"),
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{prometheus.port}",
            stderr=subprocess.DEVNULL,
        )
        eventually(prometheus.is_ready, 90)
        return prometheus
