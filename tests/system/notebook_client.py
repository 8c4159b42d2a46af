"""Runs each argument as a cell in a real Jupyter kernel, and prints what each one shows."""

import json
import sys

from jupyter_client.manager import KernelManager

manager = KernelManager(transport="ipc")
manager.start_kernel()
client = manager.blocking_client()
client.start_channels()
shown = []
try:
    client.wait_for_ready(120)
    for cell in sys.argv[1:]:
        messages = []
        reply = client.execute_interactive(cell, timeout=120, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        results = [one for one in messages if one["msg_type"] == "execute_result"]
        shown.append(results[0]["content"]["data"] if results else None)
finally:
    client.stop_channels()
    manager.shutdown_kernel()
print(json.dumps(shown))
