"""Launches, copies and syncs from Python, and from a thread like PyTorch's autograd thread."""

import ctypes
import queue
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context, stream, kernel, graph, memory = (ctypes.c_void_p() for _ in range(5))
name, duration_ns = b"spin", ctypes.c_uint64(1000)
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(duration_ns))
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(ctypes.byref(stream), 0)
cuda.cuModuleGetFunction(ctypes.byref(kernel), None, name)
cuda.cuMemAlloc_v2(ctypes.byref(memory), 4096)
LAUNCH = kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None


def work():
    cuda.cuCtxSetCurrent(context)
    for _ in range(100):
        cuda.cuLaunchKernel(*LAUNCH)  # first launch
        cuda.cuLaunchKernel(*LAUNCH)  # second launch
        cuda.cuMemcpyHtoDAsync_v2(memory, bytes(128), 128, stream)  # copy
        cuda.cuStreamSynchronize(stream)  # sync
    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuLaunchKernel(*LAUNCH)  # captured
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))


def in_thread(function, *args):
    thread = threading.Thread(target=function, args=args)
    thread.start()
    return thread


def backward_passes():
    engine = ctypes.CDLL(sys.argv[2])
    space = {}
    source = "def backward(run, *args):\n    run(*args)"
    exec(compile(source, "/env/site-packages/torch/autograd/__init__.py", "exec"), space)
    backward = space["backward"]

    @ctypes.CFUNCTYPE(None)
    def hook():
        cuda.cuLaunchKernel(*LAUNCH)  # hook

    def wait_beside():
        cuda.cuCtxSetCurrent(context)
        cuda.cuLaunchKernel(*LAUNCH)
        backward(lambda: [waiting.put(0), over.wait()])

    engine.start_engine(context, kernel, stream, parameters)
    cuda.cuLaunchKernel(*LAUNCH)
    for _ in range(3):
        backward(engine.run_pass, 100, None)  # first pass
        backward(engine.run_pass, 10, None)  # second pass
    backward(engine.run_pass, 0, hook)  # pass with a hook
    engine.run_pass(5, None)

    waiting, over = queue.Queue(), threading.Event()
    other = in_thread(wait_beside)
    waiting.get()
    backward(engine.run_pass, 7, None)
    over.set()
    other.join()
    backward(engine.run_pass, 2, None)  # last pass


if sys.argv[1] == "thread":
    in_thread(work).join()
else:
    globals()[sys.argv[1]]()
