"""Programs for PyTorch or its double. Each runs in a child, and prints its name and what it saw."""

import json
import os
import sys
import time

import torch
import torch.nn

MIB = 1 << 20
left_alive = []


def tensor(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda").fill_(1)


def limit_to(size):
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])


def steps(count):
    for step in range(count):
        yield step
        torch.cuda.synchronize()
        time.sleep(0.003)


def steady():
    weights = torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")  # weights
    losses = []
    for _ in steps(100):
        hidden = weights + 1  # hidden
        losses.append(tensor(4))
        del hidden
    left_alive.append(weights)


def keeps_outputs():
    inputs, outputs = tensor(2 * MIB), []
    for _ in steps(150):
        outputs.append(inputs + 1)  # keeps


def small_ones():
    inputs = tensor(1024)
    for _ in range(10_000):
        left_alive[:] = [inputs + 1]  # small


def leaks_to_limit():
    limit_to(300 * MIB)
    inputs, outputs = tensor(2 * MIB), []
    for _ in steps(1000):
        outputs.append(inputs + 1)  # leaks


def too_large():
    limit_to(300 * MIB)
    weights = torch.empty(200 * MIB, dtype=torch.uint8, device="cuda")  # large weights
    return weights + 1  # too large


def model_too_large():
    limit_to(300 * MIB)
    return [torch.nn.Linear(1024, 512, bias=False, device="cuda") for _ in steps(1000)]


def deep_first_pass():
    limit_to(500 * MIB)
    layers = [tensor(MIB) for _ in range(200)]
    inputs = tensor(2 * MIB)
    return [inputs + 1 for _ in steps(len(layers))]


def fragments():
    limit_to(300 * MIB)
    pieces = [tensor(2 * MIB) for _ in range(140)]
    pieces = pieces[::10]
    return torch.empty(100 * MIB, dtype=torch.uint8, device="cuda")  # whole


def recovers():
    limit_to(300 * MIB)
    for size in (400 * MIB, 100 * MIB):
        try:
            return tensor(size)
        except torch.OutOfMemoryError:
            continue
    raise AssertionError


def bad_index():
    values = tensor(1)
    places = (tensor(1) + 9).long()
    torch.cuda.synchronize()
    values.take(places)  # takes
    torch.cuda.synchronize()


def run(name):
    seen = {"name": name, "pid": os.getpid(), "error": None}
    try:
        globals()[name]()
    except RuntimeError as error:
        seen["error"] = type(error).__name__
    seen["allocated"] = torch.cuda.memory_allocated()
    seen["peak"] = torch.cuda.max_memory_allocated()
    seen["reports"] = getattr(torch, "profiler_reports", int)()
    print(json.dumps(seen), flush=True)
    os._exit(0)  # so that what is alive stays so


for case in sys.argv[1:]:
    if os.fork() == 0:
        run(case)
    os.wait()
