"""Python stacks that are deep, many, or from code that keeps being replaced."""

import ctypes
import sys
import threading

cuda = ctypes.CDLL("libcudart.so.13")
out = ctypes.byref(ctypes.c_void_p())


def function_in(path, name="step", lines_before=0):
    space = {}
    source = "\n" * lines_before + f"def {name}(call, *args):\n    return call(*args)"
    exec(compile(source, path, "exec"), space)
    return space.pop(name)


def start_cuda():
    cuda.cudaMalloc(out, 1)  # start


def deep(depth):
    """Every second frame is a framework's."""
    paths = ["/env/lib/python3/site-packages/torch/module.py", "/home/model.py"]
    layers = [function_in(paths[i % 2], f"layer{i}") for i in range(int(depth))]
    layers[0](*layers[1:], start_cuda)


def replaced(_):
    """Each function is freed before the next is made, which then tends to get its address."""
    addresses = set()
    for i in range(1, 41):
        function = function_in(f"/home/made{i % 2}.py", lines_before=i // 2)
        function(cuda.cudaMalloc, out, i)
        addresses.add(id(function.__code__))
        del function
    assert len(addresses) < 40


def many(count):
    """Deep stacks that differ at their root, so that the tree can share nothing."""
    layers = [function_in("/env/lib/python3/site-packages/torch/module.py")] * 100
    for i in range(int(count)):
        function_in("/home/many.py", lines_before=i)(*layers, cuda.cudaMalloc, out, 1)


scenario, where, argument = sys.argv[1:]
if where == "main":
    globals()[scenario](argument)
else:
    threading.Thread(target=globals()[scenario], args=[argument]).start()
