"""Drives a headless Chromium through its DevTools pipe, so that no port is opened."""

import base64
import json
import os
import select
import subprocess
import tempfile

from harness import installed_tool

KEY_CODES = {"Tab": 9, "Enter": 13, "Home": 36}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"]
FLAGS += ["--remote-debugging-pipe"]


class Browser:
    def __init__(self):
        path = installed_tool(os.environ.get("CHROMIUM", "chromium"), "chromium-browser")
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        its_input, self.to_browser = os.pipe()
        self.from_browser, its_output = os.pipe()
        # It wants the pipes as descriptors 3 and 4.
        self.child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", path, *FLAGS]
            + [f"--user-data-dir={self.profile.name}"]
            + (["--no-sandbox"] if os.geteuid() == 0 else []),
            stdin=its_input,
            stdout=its_output,
            stderr=subprocess.DEVNULL,
        )
        os.close(its_input)
        os.close(its_output)
        self.received, self.last_id, self.session, self.events = b"", 0, {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")
        self.send("Performance.enable", timeDomain="threadTicks")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1200, 900)

    def close(self):
        os.close(self.to_browser)
        try:
            self.child.wait(10)
        except subprocess.TimeoutExpired:
            self.child.kill()
        os.close(self.from_browser)
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.received:
            assert select.select([self.from_browser], [], [], 120)[0], "Chromium does not answer"
            more = os.read(self.from_browser, 1 << 20)
            assert more, "Chromium has exited"
            self.received += more
        message, self.received = self.received.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params} | self.session
        with open(self.to_browser, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url):
        """Returns once the page is loaded and drawn."""
        self.events.clear()
        self.send("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def processor_seconds(self):
        """What the page's main thread has taken so far, which a stall does not add to."""
        metrics = self.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def settle(self):
        self.value("new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))")

    def value(self, expression):
        reply = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def texts(self, selector):
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def errors(self):
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            for kind in ("keyDown", "keyUp"):
                self.send(
                    "Input.dispatchKeyEvent",
                    type=kind,
                    key=key,
                    text=text if kind == "keyDown" else "",
                    windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                )

    def mouse(self, kind, x, y, **more):
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def resize(self, width, height):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])
