"""Threads that call CUDA while what their frames refer to is taken away."""

import ctypes
import gc
import mmap
import sys
import threading
import time

cuda, libc = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL(None)


def allocate(size):
    memory = ctypes.c_void_p()
    assert cuda.cudaMalloc(ctypes.byref(memory), size) == 0
    return memory


def with_its_file_name_gone():
    """A name this long has pages of its own, which the interpreter does not look at."""
    space = {}
    exec(compile("def call(step, *args): step(*args)", "x" * (1 << 20), "exec"), space)
    page = ctypes.c_void_p(id(space["call"].__code__.co_filename) & -mmap.PAGESIZE)
    out = ctypes.byref(ctypes.c_void_p())
    gc.disable()
    assert libc.mprotect(page, mmap.PAGESIZE, 0) == 0
    space["call"](cuda.cudaMalloc, out, 1)  # outer
    assert libc.mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE) == 0


def churn(depth):
    while depth == 0:
        cuda.cudaFree(allocate(1))
    churn(depth - 1)


cuda.cudaFree(allocate(1))
if sys.argv[1] == "unreadable":
    threading.Thread(target=with_its_file_name_gone).start()
else:
    for _ in range(4):
        threading.Thread(target=churn, args=(300,), daemon=True).start()
    time.sleep(0.03)
