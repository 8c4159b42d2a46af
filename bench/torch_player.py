"""Takes turns at the PyTorch cases, as cases.cu does at its own: torch_player.py [FD] CASE...

It starts CUDA only when it is told to `prepare`. With FD, it imports what the cases need, and
then forks a player for each request on that socket.
"""

import contextlib
import gc
import importlib
import os
import socket
import sys
from pathlib import Path

import torch
from torch_turns import BUILDERS, Turn

sys.path.append(str(Path(__file__).resolve().parent / "findings/support"))

from program import serve

IS_PROFILED = "BENCH_TORCH_PROFILER" in os.environ


def start_profiler(device: str) -> object:
    """PyTorch only warns if it cannot trace the device, so a trial must show that it can."""
    kinds = {getattr(torch.profiler.ProfilerActivity, name) for name in ("CPU", device.upper())}
    with torch.profiler.profile(activities=kinds, with_stack=True) as trial:
        torch.ones(8, device=device).sum().item()
    if not any(event.device_type.name == device.upper() for event in trial.events()):
        sys.exit(f"torch.profiler recorded nothing on the device '{device}'")
    profiler = torch.profiler.profile(activities=kinds, with_stack=True)
    profiler.start()
    return profiler


def keep_to_cores(device: str) -> None:
    """This thread and autograd's each keep to a core, as in cases.cu.

    Neither can then move out of another thread's way, so the rest keep to the other cores.
    """
    cores = sorted(os.sched_getaffinity(0))
    leaf = torch.ones(1, device=device, requires_grad=True)
    leaf.sum().backward()
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores[:-2] or cores)
    leaf.register_hook(lambda _: os.sched_setaffinity(0, cores[-2:][:1]))
    leaf.sum().backward()
    os.sched_setaffinity(0, cores[-1:])


def play(cases: list[str], device: str) -> None:
    print("= 0", flush=True)
    if not sys.stdin.readline():
        return
    torch.manual_seed(0)
    turns: dict[str, Turn] = {case: BUILDERS[case].build(device) for case in cases}
    for case, turn in turns.items():
        for _ in range(BUILDERS[case].warm_up):
            turn()
    profiler = start_profiler(device) if IS_PROFILED else None
    keep_to_cores(device)
    print("= 0", flush=True)
    for line in sys.stdin:
        print("=", turns[line.strip()](), flush=True)
    if profiler is not None:
        # Stopping it would work through all its events, which takes longer than the turns did.
        os._exit(0)


def main(words: list[str], device: str) -> None:
    cases = [word for word in words if not word.isdigit()]
    if not cases or not set(cases) <= set(BUILDERS):
        sys.exit(f"usage: torch_player.py [FD] CASE..., where a case is {' or '.join(BUILDERS)}")
    for case in cases:
        importlib.import_module(BUILDERS[case].module)
    # Collections then skip the imports, which a child would otherwise copy page by page.
    gc.freeze()
    if words[0].isdigit():
        if torch.cuda.is_initialized():
            sys.exit("An import started CUDA, which does not survive a fork. Use --no-fork.")
        cases = serve(socket.socket(fileno=int(words[0])))
    play(cases, device)


if __name__ == "__main__":
    main(sys.argv[1:], "cuda")
