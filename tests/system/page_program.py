"""Steps with Python lines, for the page and the exports. `stacks N` submits from N deep stacks."""

import ctypes
import sys
import time

cuda = ctypes.CDLL("libcudart.so.13")
memory = ctypes.c_void_p()
assert cuda.cudaMalloc(ctypes.byref(memory), 1 << 20) == 0


def defined_in(path):
    space = {}
    exec(compile("def forward(call):\n    call()", path, "exec"), space)
    return space["forward"]


def submit():
    assert cuda.cudaMemset(memory, 0, 1 << 20) == 0  # submit


def tokenize():
    sum(range(400_000))  # tokenize


def load():
    time.sleep(0.01)  # load


def descend(number, depth):
    """Each number takes its own way down, which parts from the others' near the top."""
    if depth == 0:
        submit()
    elif number & 1:
        descend(number >> 1, depth - 1)
    else:
        descend(number >> 1, depth - 1)


if sys.argv[1] == "stacks":
    for number in range(int(sys.argv[2])):
        descend(number, 120)
else:
    framework = defined_in("/env/lib/python3/site-packages/torch/module.py")
    odd = defined_in('/home/<img src=x onerror="window.ran=1">\x1b\u202e.py')
    for _ in range(30):
        tokenize()
        load()
        framework(lambda: odd(submit))
        cuda.cudaDeviceSynchronize()
cuda.cudaDeviceSynchronize()
