"""A launch-bound PyTorch training step, which takes turns as cases.cu does."""

import contextlib
import os
import statistics
import sys
import time

import torch


def main() -> None:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.randn(8, 64, 256, device="cuda")

    def step_ns() -> int:
        start = time.perf_counter_ns()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter_ns() - start

    for _ in range(10):
        step_ns()
    # This thread and autograd's each keep to a core, as in cases.cu. Neither can then move
    # out of another thread's way, so the rest keep to the other cores.
    cores = sorted(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores[:-2] or cores)
    os.sched_setaffinity(0, cores[-1:])
    hook = next(model.parameters()).register_hook(lambda _: os.sched_setaffinity(0, cores[-2:][:1]))
    step_ns()
    hook.remove()

    print("= 0", flush=True)
    for _ in sys.stdin:
        print("=", statistics.median(step_ns() for _ in range(5)), flush=True)


if __name__ == "__main__":
    main()
