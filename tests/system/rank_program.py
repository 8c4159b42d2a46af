"""One of two PyTorch ranks that share a GPU. Rank 1 sleeps in its loader."""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
dist.init_process_group(
    "nccl",
    init_method=f"file://{sys.argv[1]}",
    rank=rank,
    world_size=2,
    timeout=datetime.timedelta(seconds=20),
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512).cuda())
inputs = torch.ones(64, 512, device="cuda")
for _ in range(60):
    if rank == 1:
        time.sleep(0.03)  # loads
    loss = model(inputs).sum()
    loss.backward()  # reduces
    loss.item()
dist.destroy_process_group()
