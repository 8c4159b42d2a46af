"""Threads in known states, and what the observer says of them, as JSON. For Python 3.8 and up."""

import atexit
import collections
import contextlib
import ctypes
import gc
import importlib
import json
import os
import re
import sys
import threading
import time

library, folder, case = sys.argv[1:]
probe = ctypes.CDLL(library)
probe.probe_open.restype = ctypes.c_void_p
probe.probe_look.restype = ctypes.c_char_p
opened = ctypes.c_void_p(probe.probe_open(folder.encode()))
sys.path.insert(0, folder)
over = threading.Event()
parked = threading.Lock()


def look(thread, looks=1, pause_us=0, for_lock=False):
    tid = thread.native_id if for_lock else 0
    lines = probe.probe_look(opened, tid, ctypes.c_size_t(thread.ident), looks, pause_us)
    pairs = (line.split(" ", 1) for line in lines.decode().splitlines())
    return collections.Counter({what.strip(): int(count) for count, what in pairs})


def look_until(thread, sign, **options):
    """All that was seen, which includes the sign unless it never came."""
    seen, deadline = collections.Counter(), time.monotonic() + 20
    while not any(re.search(sign, what) for what in seen) and time.monotonic() < deadline:
        seen += look(thread, 10, 300, **options)
    return seen


@contextlib.contextmanager
def running(function, *args):
    over.clear()
    parked.acquire()
    thread = threading.Thread(target=function, args=args)
    thread.start()
    try:
        yield thread
    finally:
        over.set()
        parked.release()
        thread.join()


def park():
    parked.acquire(), parked.release()  # parked


def seen_parked(function, *args, sign=":park"):
    with running(function, *args) as thread:
        look_until(thread, sign)
        time.sleep(0.02)
        return look(thread, 5, for_lock=True)


def generate():
    yield park()  # in a generator


def descend(depth):
    return descend(depth - 1) if depth else list(generate())  # descends


def still():
    return seen_parked(descend, 40)


def deep():
    return seen_parked(descend, 600)


def spin():
    while not over.is_set():
        sum(range(100_000))  # spins


def lock():
    with running(spin) as holder:
        rival = threading.Thread(target=lambda: [time.sleep(0) for _ in iter(over.is_set, True)])
        rival.start()
        seen = look_until(rival, ":spin", for_lock=True)
    rival.join()
    return {"holder": holder.native_id, "seen": seen}


def collect():
    kept = [[] for _ in range(100_000)]
    while not over.wait(0.005):
        gc.collect()  # collects
    return kept


def collection():
    with running(collect) as collector:
        seen = look_until(collector, f"collects .*:{collect.__code__.co_firstlineno + 3}:collect")
        return {"collector": seen, "other": look(threading.main_thread(), 20, 300)}


class Lingers:
    def __del__(self):
        park()


def leave_a_cycle():
    cycle = Lingers()
    cycle.itself = cycle
    del cycle
    gc.collect()


def count():
    while not over.is_set():
        pass


def paused_collection():
    with running(leave_a_cycle) as collector:
        look_until(collector, ":park")
        other = threading.Thread(target=count)
        other.start()
        seen = look(other, 60, 300)
    other.join()
    return seen


def compiled(path, function):
    space = {}
    exec(compile(f"def {function}(then):\n    then()", path, "exec"), space)
    return space[function]


def compiler():
    entry = compiled("/site-packages/triton/compiler/compiler.py", "compile")
    return seen_parked(lambda: entry(park), sign="compiles")  # compiles


def compiled_code():
    return seen_parked(compiled("/site-packages/torch/_inductor/compile_fx.py", "run"), park)


def load():
    import slow_to_import  # noqa: F401  # imports


def importing():
    with open(os.path.join(folder, "slow_to_import.py"), "w") as module:
        module.write("import __main__\n__main__.park()")
    importlib.invalidate_caches()
    return seen_parked(load, sign=":load")


def first():
    return 1


def second():
    return 2


def alternate():
    while not over.is_set():
        for _ in range(1000):
            first()  # calls first
            second()  # calls second


def moving():
    with running(alternate) as thread:
        look_until(thread, ":alternate")
        return sum((look(thread, 200, 50) for _ in range(5)), collections.Counter())


def make_and_drop_code():
    number = 0
    while not over.is_set():
        number = (number + 1) % 50
        compiled(f"made{number}.py", f"made{number}")(lambda: sum(range(300)))
        [f"junk{number}{i}" for i in range(20)]


def come_and_go():
    while not over.is_set():
        thread = threading.Thread(target=sum, args=(range(1000),))
        thread.start()
        look(thread, 3)
        thread.join()


def churn():
    with running(make_and_drop_code) as thread:
        seen = look_until(thread, "made") + look(thread, 5000)
    with running(come_and_go):
        time.sleep(0.1)
    return seen


def crowd():
    threads = [threading.Thread(target=over.wait) for _ in range(200)]
    with running(park):
        for thread in threads:
            thread.start()
        seen = look_until(threads[100], ":wait")
    for thread in threads:
        thread.join()
    return seen


def subinterpreter():
    """From 3.12 it has a lock of its own, for which two of its threads compete.

    Each holds it for longer than the switch interval. One that lets go sooner can take it back
    every time before the other wakes, and then never waits. Before 3.12 the lock is shared, and a
    thread inside never hears that one outside wants it, so it sleeps instead.
    """
    for name in ("_interpreters", "_xxsubinterpreters"):
        with contextlib.suppress(ImportError):
            interpreters = importlib.import_module(name)
    stop = os.path.join(folder, "stop")
    code = f"""if True:
        import os, sys, threading, time
        def inside():
            while not os.path.exists({stop!r}):
                sum(range(2_000_000)) if rivals else time.sleep(0.005)
        rivals = [threading.Thread(target=inside)] if sys.version_info >= (3, 12) else []
        for rival in rivals: rival.start()
        inside()
        for rival in rivals: rival.join()
    """

    def enter():
        made = interpreters.create()
        interpreters.run_string(made, code)  # enters
        interpreters.destroy(made)

    with running(enter) as thread:
        has_own_lock = sys.version_info >= (3, 12)
        entered = f":{enter.__code__.co_firstlineno + 2}:enter"
        seen = look_until(thread, ":inside .*:8:" if has_own_lock else entered)
        waits = look_until(thread, "waits-for.*:inside", for_lock=True) if has_own_lock else {}
        open(stop, "w").close()
    return {"seen": seen, "waits": waits}


def greenlets():
    try:
        from greenlet import greenlet
    except ImportError:
        return None

    def switch():
        other = greenlet(lambda: [home.switch() for _ in iter(int, 1)])
        home = greenlet.getcurrent()
        for _ in range(100_000):
            other.switch()
        greenlet(descend).switch(1)

    return seen_parked(switch)


def circle():
    """The frame is made its own caller. Nothing looks at that while it is parked."""
    frames = []

    def leave_frame():
        frames.append(sys._getframe())
        park()

    with running(leave_frame) as thread:
        look_until(thread, ":park")
        link = id(frames[0]) + 24
        frame = id(frames[0])
        if sys.version_info >= (3, 11):
            frame = ctypes.c_size_t.from_address(link).value
            link = frame + (48 if sys.version_info < (3, 12) else 8)
        previous = ctypes.c_size_t.from_address(link)
        gc.disable()
        kept, seen = previous.value, collections.Counter()
        for previous.value in (frame, 8, 2**63):
            seen += look(thread)
        previous.value = kept
        gc.enable()
    return seen


def exit_handler():
    """Its answer comes from the handler, after the program's own."""

    def finalizing():
        thread = threading.current_thread()
        look(thread)
        return probe.probe_is_finalizing(opened)

    handler = compiled("/site-packages/torch/library.py", "clear")
    atexit.register(handler, lambda: print(finalizing()))
    return handler(finalizing) or probe.probe_is_finalizing(opened)


class Last:
    def __del__(self, write=os.write, ask=probe.probe_is_finalizing, opened=opened):
        write(2, b"finalizing %d" % ask(opened))


last = Last()
assert not probe.probe_is_finalizing(opened)
print(json.dumps([sys.version_info[1], globals()[case]()]))
