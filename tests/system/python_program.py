"""Calls CUDA through ctypes, which lets go of the interpreter's lock, or with `held`, keeps it."""

import ctypes
import sys
import threading

cuda = (ctypes.PyDLL if sys.argv[1] == "held" else ctypes.CDLL)("libcudart.so.13")


def allocate(size):
    assert cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), size) == 0  # allocate


def from_a_generator():
    yield cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 2)  # generator


def defined_in(path, size):
    """A function that seems to come from that file."""
    space = {}
    source = f"\n\ndef step(call, *args):\n    return call(*args, {size})"
    exec(compile(source, path, "exec"), space)
    return space["step"]


def slow_free():
    memory = ctypes.c_void_p()
    cuda.cudaMalloc(ctypes.byref(memory), 1 << 20)
    cuda.cudaFree(memory)  # free


out = ctypes.byref(ctypes.c_void_p())
for _ in range(300):
    allocate(1)
list(from_a_generator())
defined_in("/env/lib/python3/site-packages/torch/cuda/memory.py", 4)(cuda.cudaMalloc, out)  # torch
defined_in("/env/lib/python3/site-packages/trainer/loop.py", 8)(cuda.cudaMalloc, out)
defined_in("/home/\u4e16\u754c.py", 16)(cuda.cudaMalloc, out)
defined_in("/home/caf\u00e9.py", 32)(cuda.cudaMalloc, out)

# Unless the free holds the lock itself, this thread takes it as the free begins, and keeps it until
# its input ends.
served = cuda.double_calls_served()
worker = threading.Thread(target=slow_free)
worker.start()
while cuda.double_calls_served() < served + 2:
    pass
ctypes.PyDLL(None).getchar()
worker.join()
