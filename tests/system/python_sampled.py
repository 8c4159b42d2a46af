"""Threads for the sampler, as in tests/programs/sampled.cpp. The first argument chooses them."""

import ctypes
import gc
import sys
import threading
import time

cuda = ctypes.CDLL("libcudart.so.13")
started = threading.Semaphore(0)
ended = threading.Event()


def serve(daemon=False, **roles):
    def run(role, work):
        cuda.cudaDeviceSynchronize()
        sys.stdout.write(f"{role} {threading.get_native_id()}\n")
        started.release()
        while not ended.is_set():
            work()

    cuda.cudaDeviceSynchronize()
    print("main", threading.get_native_id())
    for role in roles.items():
        threading.Thread(target=run, args=role, daemon=daemon).start()
        started.acquire()
    print("ready", flush=True)
    sys.stdin.read()  # reads
    if not daemon:
        ended.set()


def compute():
    sum(range(300_000))  # computes


def nap():
    time.sleep(0.03)  # sleeps


def park():
    ended.wait()  # parks


def states():
    serve(computes=compute, sleeps=nap, parks=park, wants_lock=lambda: time.sleep(0.001))


def collects():
    def collect():
        gc.collect()  # collects

    cycles = [[] for _ in range(100_000)]
    serve(collects=collect)
    cycles.clear()


def compiles():
    def build():
        compiler.work_for_long()  # compiles

    compiler = ctypes.CDLL(sys.argv[2])
    serve(compiles=build)


def daemons():
    class Slow:
        def __del__(self, sleep=time.sleep):
            sleep(0.1)

    sys.modules["slow"] = Slow()
    serve(daemon=True, computes=compute, sleeps=nap)


def greenlets():
    import greenlet

    def work(depth):
        while True:
            if depth > 0:
                work(depth - 1)
            sum(range(20_000))  # in a greenlet
            greenlet.getcurrent().parent.switch()

    def switch():
        crowd = [greenlet.greenlet(work) for _ in range(10)]
        for depth, one in list(enumerate(crowd)) * 3:
            one.switch(depth)

    serve(switches=switch)


def subinterpreters():
    import _testcapi

    def enter():
        _testcapi.run_in_subinterp("sum(range(100_000))")  # enters

    serve(enters=enter, computes=compute)


globals()[sys.argv[1]]()
