"""Allocates from lines that seem to be in packages, and in files that share a name."""

import ctypes

cuda = ctypes.CDLL("libcudart.so.13")
PACKAGES = "/env/lib/python3.12/site-packages"


def allocator_in(path):
    space = {"malloc": cuda.cudaMalloc, "out": ctypes.byref(ctypes.c_void_p())}
    return eval(compile("lambda size: malloc(out, size)", path, "eval"), space)


generate = allocator_in(f"{PACKAGES}/transformers/generation/utils.py")
generate(1)  # first
generate(2)  # second
paths = [
    f"{PACKAGES}/transformers/models/llama/modeling_llama.py",
    "/home/app/data/utils.py",
    "/home/app/model/utils.py",
    "/home/app/train.py",
    "/tmp/torchinductor_user/ab/cabxyz.py",
]
for size, path in enumerate(paths, 3):
    allocator_in(path)(size)  # rest
