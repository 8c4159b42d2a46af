"""Runs Python cases: program.py FILE NAME slow|cured warm|cold, or program.py FD MODULE...

The first form runs one case. It prints "= ready", waits for a line of input, and runs. It then
prints "= " and the nanoseconds that the case took, and exits when its input ends. With `warm` it
starts CUDA and the framework's libraries before it is ready.

The second form imports the modules once, and then forks a child for each request on the socket FD.
"""

import contextlib
import gc
import importlib
import json
import os
import socket
import sys
import time
from pathlib import Path


def run_case(file: str, name: str, variant: str, start: str) -> None:
    source = Path(file)
    sys.path.append(str(source.parent))
    framework = importlib.import_module("with_" + source.stem.partition("_")[0])
    case = getattr(importlib.import_module(source.stem), name)
    if start == "warm":
        framework.warm_up()
    print("= ready", flush=True)
    if not os.read(0, 1):
        return
    began = time.perf_counter_ns()
    case(variant == "cured")
    framework.finish()
    print("=", time.perf_counter_ns() - began, flush=True)
    while os.read(0, 1):
        pass


def serve(runner: socket.socket) -> list[str]:
    """Returns only in a child, with the words for run_case()."""
    while True:
        message, streams, _, _ = socket.recv_fds(runner, 1 << 16, 3)
        if not message:
            os._exit(0)
        request = json.loads(message)
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        else:
            answer = os.fork()
        if "words" in request and answer == 0:
            runner.close()
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            os.environ.update(request["variables"])
            return list(request["words"])
        for stream in streams:
            os.close(stream)
        runner.send(json.dumps(answer).encode())


def main(words: list[str]) -> None:
    if words[0].isdigit():
        for module in words[1:]:
            # A case that needs the module meets the same error, and reports it as its own.
            with contextlib.suppress(Exception):
                importlib.import_module(module)
        # Otherwise each child might inherit a collection that is due.
        gc.collect()
        words = serve(socket.socket(fileno=int(words[0])))
    run_case(*words)


if __name__ == "__main__":
    main(sys.argv[1:])
