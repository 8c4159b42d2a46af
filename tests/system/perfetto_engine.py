"""Perfetto's own trace processor, as its UI runs it: WebAssembly in a browser's worker.

PERFETTO_ENGINE is a folder with engine_bundle.js and trace_processor.wasm.
"""

import base64
import functools
import http.server
import json
import os
import threading

from harness import missing

APPEND, FINISH, QUERY = 1, 2, 3

START = """
const channel = new MessageChannel();
new Worker("engine_bundle.js").postMessage(channel.port2, [channel.port2]);
let received = "";
const port = channel.port1;
port.onmessage = ({ data }) => data.forEach((byte) => received += String.fromCharCode(byte));
const send = (text) => port.postMessage(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)));
const pause = (ms) => new Promise((go) => setTimeout(go, ms));
const take = () => pause(20).then(() => btoa([received, received = ""][0]));
"""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message):
    """Each whole field of a protocol buffer that has only numbers and bytes."""
    at = 0

    def number():
        nonlocal at
        value = shift = 0
        while at < len(message):
            byte, at = message[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                break
        return value

    while at < len(message):
        key, value = number(), number()
        if key & 7 == 2:
            value, at = message[at : at + value], at + value
        if at <= len(message):
            yield key >> 3, value


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Perfetto:
    def __init__(self, test, browser, trace):
        folder = os.environ.get("PERFETTO_ENGINE") or missing("Perfetto's engine")
        handler = functools.partial(QuietFiles, directory=folder)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)
        self.browser, self.sequence = browser, 0
        browser.open(f"http://127.0.0.1:{server.server_port}/")
        browser.value(START)
        browser.value("pause(3000)")  # it cannot say when it is ready
        self.call(APPEND, field(101, trace))
        self.call(FINISH, b"")

    def call(self, method, arguments):
        self.sequence += 1
        request = field(1, field(1, self.sequence) + field(2, method) + arguments)
        self.browser.value(f"send('{base64.b64encode(request).decode()}')")
        received = b""
        for _ in range(3000):
            received += base64.b64decode(self.browser.value("take()"))
            for _, reply in fields(received):
                return dict(fields(reply))
        raise AssertionError("Perfetto does not answer")

    def rows(self, columns, source):
        query = (
            f"select json_group_array(json(row)) from (select json_array({columns}) row {source})"
        )
        result = dict(fields(self.call(QUERY, field(103, field(1, query.encode())))[203]))
        assert not result.get(2), result[2]
        return json.loads(dict(fields(result[3]))[5].rstrip(b"\0"))

    def complaints(self):
        return self.rows("name, value", "from stats where value > 0 and severity != 'info'")
