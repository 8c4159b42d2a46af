"""Which GPU there is, and how many of the benchmark's processes fit."""

import math
import os
import subprocess

from groups import Group
from players import BenchError

PYTORCH_HOST_GIB = 2.5


def ask_gpu(fields: str) -> str:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(query, text=True).partition("\n")[0]


def batch_size(group: Group, contenders: int) -> int:
    """How many processes each contender can have at once."""
    free_mib = ask_gpu("memory.free")
    # A GPU that shares the host's memory gives no number.
    free_gib = int(free_mib) / 1024 if free_mib.isdigit() else math.inf
    if free_gib < contenders * group.gib:
        raise BenchError(
            f"{contenders} processes may take {contenders * group.gib:g} GiB of GPU memory, and "
            f"{free_gib:.0f} GiB is free. Choose fewer with --contender"
        )
    fitting = min(group.at_once, free_gib / group.gib)
    if group.is_pytorch:
        host_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        fitting = min(fitting, host_gib / 2 / PYTORCH_HOST_GIB)
    return max(1, int(fitting) // contenders)
