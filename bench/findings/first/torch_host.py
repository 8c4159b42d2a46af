"""PyTorch programs whose GPU waits for the host."""

import gc
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy
import torch
from with_torch import features, mlp


# case: python_normalizing
# cause: host-work
# after: https://github.com/pytorch/serve/issues/2898
def python_normalizing(cured: bool) -> None:
    model, batch = mlp(8).requires_grad_(False), features()
    pixels = numpy.random.default_rng(1).integers(0, 256, 8 * 4096, dtype=numpy.uint8)
    for _ in range(110):
        if cured:
            scaled = (pixels / 255 - 0.45) / 0.22
        else:
            scaled = numpy.array([(int(one) / 255 - 0.45) / 0.22 for one in pixels])  # blame
        batch[:8] = torch.from_numpy(scaled).cuda().view(8, 4096)
        model(batch)[:8].argmax(1).tolist()


# case: one_loader_worker
# cause: host-blocked
# after: https://github.com/open-edge-platform/geti/pull/5958
class RemoteShards:
    def __len__(self) -> int:
        return 80

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.012)  # Stands for a network file system.
        return torch.full((4096,), float(index), dtype=torch.bfloat16)


def one_loader_worker(cured: bool) -> None:
    model, batch = mlp(14).requires_grad_(False), features()
    loader = torch.utils.data.DataLoader(
        RemoteShards(), num_workers=4 if cured else 1, multiprocessing_context="fork"
    )
    for shard in loader:  # blame
        model(batch + shard.cuda()).mean().item()


# case: scoring_thread
# cause: gil-wait
# after: https://github.com/pytorch/pytorch/issues/77139
def edit_distance(heard: str, said: str) -> int:
    above = list(range(len(said) + 1))
    for letter in heard:
        row = [above[0] + 1]
        for i, other in enumerate(said):  # blame
            row.append(min(row[i] + 1, above[i + 1] + 1, above[i] + (letter != other)))  # blame
        above = row
    return above[-1]


def scoring_thread(cured: bool) -> None:
    model, batch = mlp(4).requires_grad_(False), features(28_672)
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, forking) if cured else ThreadPoolExecutor(1) as scorer:
        scores = []
        for _ in range(85):
            scores.append(scorer.submit(edit_distance, "wreck a nice beach " * 9, "speech " * 25))
            model(batch).mean().item()
        sum(score.result() for score in scores)


# case: collect_between_requests
# cause: python-gc
# after: https://github.com/Mikubill/sd-webui-controlnet/issues/1462
def collect_between_requests(cured: bool) -> None:
    model, batch = mlp(8).requires_grad_(False), features()
    if cured:
        gc.freeze()
    for _ in range(6):
        for _ in range(20):
            model(batch).mean().item()
        gc.collect()  # blame


# case: one_core_for_all
# cause: cpu-starved
# after: https://github.com/huggingface/accelerate/issues/3911
SPIN = "import time\nend = time.monotonic() + 20\nwhile time.monotonic() < end: pass"


def one_core_for_all(cured: bool) -> None:
    model, batch = mlp(4).requires_grad_(False), features()
    model(batch).mean().item()
    *others, last = sorted(os.sched_getaffinity(0))
    workers = [subprocess.Popen([sys.executable, "-S", "-c", SPIN]) for _ in range(3)]
    for worker in workers:
        os.sched_setaffinity(worker.pid, others if cured else [last])
    os.sched_setaffinity(0, [last])  # blame
    for _ in range(260):
        model(batch).mean().item()  # blame
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.wait()


# case: small_policy
# cause: launch-bound
# after: https://github.com/meta-pytorch/MSLK/pull/309
def small_policy(cured: bool) -> None:
    model, state = mlp(24, 128).requires_grad_(False), features(16, 128)
    action = model(state)
    graph = torch.cuda.CUDAGraph()
    if cured:
        with torch.cuda.graph(graph):
            action = model(state)
    for _ in range(780):
        if cured:
            graph.replay()
        else:
            action = model(state)  # blame
        state.copy_(action)
