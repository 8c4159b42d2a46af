"""The Python package, put together from the source and the build as its wheel has it."""

import re
import shutil
import sys

from harness import COMMAND, LIBRARY, ON_GPU, ROOT
from test_tensors import torch_environment

PYTHON = "python3" if ON_GPU else sys.executable
TRAINING = """
import time, torch

def train(steps=30, pause=0.004):
    inputs = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    for _ in range(steps):
        time.sleep(pause)
        inputs.fill_(1)
        torch.cuda.synchronize()
"""
LOADS = 7  # the line that sleeps


def with_package(folder):
    """The environment of a program that imports it, and PyTorch, and `train` from `training`."""
    package = shutil.copytree(ROOT / "python/cutrace", folder / "cutrace")
    for name, target in (("bin/cutrace", COMMAND), ("lib/libcutrace.so", LIBRARY)):
        (package / name).parent.mkdir()
        (package / name).symlink_to(target)
    (folder / "training.py").write_text(TRAINING)
    env = torch_environment()
    return env | {"PYTHONPATH": ":".join(filter(None, (str(folder), env.get("PYTHONPATH"))))}


def block_under(page, heading):
    """The first block of code in that section of the manual."""
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1]
    return re.search(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[1]
