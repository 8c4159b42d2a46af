"""PyTorch programs that do what slow ones do, without the cause."""

import os
import subprocess
import sys

import torch
from torch_host import SPIN, collect_between_requests
from torch_settings import plain_float32
from with_torch import features, mlp


# case: frozen_heap
# cause: none
def frozen_heap(cured: bool) -> None:
    collect_between_requests(cured=True)


# case: workers_on_other_cores
# cause: none
def workers_on_other_cores(cured: bool) -> None:
    model, batch = mlp(4).requires_grad_(False), features(16_384)
    *others, last = sorted(os.sched_getaffinity(0))
    workers = [subprocess.Popen([sys.executable, "-S", "-c", SPIN]) for _ in range(3)]
    for worker in workers:
        os.sched_setaffinity(worker.pid, others)
    os.sched_setaffinity(0, [last])
    for _ in range(160):
        model(batch).mean().item()
    for worker in workers:
        worker.kill()
        worker.wait()


# case: tensor_float32
# cause: none
def tensor_float32(cured: bool) -> None:
    plain_float32(cured=True)


# case: benchmark_one_width
# cause: none
def benchmark_one_width(cured: bool) -> None:
    torch.backends.cudnn.benchmark = True
    layer = torch.nn.Conv2d(128, 128, 3, padding=1, device="cuda").requires_grad_(False)
    for _ in range(60):
        images = torch.randn(64, 128, 96, 96, device="cuda")
        for _ in range(8):
            images = layer(images).relu_()
        images.mean().item()
