"""One of two PyTorch ranks that share a GPU. Rank 1 sleeps in its loader.

With a second argument, it instead waits for the end of its input in one step.
"""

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
is_stuck = len(sys.argv) > 2
for step in range(60):
    if rank == 1 and not is_stuck:
        time.sleep(0.03)  # loads
    if rank == 1 and is_stuck and step == 50:
        print("ready", flush=True)
        sys.stdin.read()  # reads
    loss = model(inputs).sum()
    loss.backward()  # reduces
    loss.item()
dist.destroy_process_group()
