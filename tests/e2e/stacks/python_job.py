"""python_job.py SCENE: gets into that scene, reports what it holds true, and stays there."""

import asyncio
import contextlib
import ctypes
import gc
import json
import multiprocessing
import os
import sys
import threading
import time

LIBC_WITH_GIL = ctypes.PyDLL(None)


def say(label, **facts):
    os.write(1, json.dumps({"label": label, "pid": os.getpid(), **facts}).encode() + b"\n")


def frames_from(frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append([code.co_name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames


def park(label="parked", wait=lambda: time.sleep(600)):
    """Its caller's stack, which can't change from here on, is in the report."""
    thread = threading.current_thread()
    say(
        label, tid=threading.get_native_id(), name=thread.name, frames=frames_from(sys._getframe(1))
    )
    wait()


def start(target, name):
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


class Loader:
    def __init__(self):
        self.fetch()

    def fetch(self):
        return self.size

    @property
    def size(self):
        return sorted(
            [1],
            key=lambda _: park(),
        )


def generate():
    yield 1
    yield from (park() for _ in range(1))


async def serve():
    await asyncio.sleep(0)
    park()


async def serve_all():
    await serve()


def après():
    source = (
        "def 函数():\n" + "\n" * 700 + "    x = [" + "len(''), " * 300 + "]\n    park()\n函数()"
    )
    exec(compile(source, "/nowhere/😀.py", "exec"), {"park": park})


class Named(threading.Thread):
    def run(self):
        vars(self)  # gives it a real dict
        self.name = "renamed"
        park()


def threads():
    start(Loader, "loader")
    start(lambda: list(generate()), "générateur")
    start(lambda: asyncio.run(serve_all()), "服务")
    start(après, "😀")
    Named(daemon=True).start()
    park()


def worker():
    start(Loader, "in-worker")
    park()


def workers(method):
    start(Loader, "left-behind")
    process = multiprocessing.get_context(method).Process(target=worker)
    forker = start(process.start, "forker")
    forker.join()
    process.join()


def fork():
    park("parked" if os.fork() else "forked")


def recurse(depth):
    return recurse(depth - 1) if int(depth) > 0 else park()


def deep(depth):
    sys.setrecursionlimit(10000)
    recurse(int(depth))


def join():
    start(park, "other")
    start(park, "awaited").join()


def rename():
    park("before", sys.stdin.readline)
    threading.current_thread().name = "after"
    park("after")


def regenerate():
    """Each function is freed before the next is made, so they come to have one address."""
    for number in range(1000):
        names = {"park": park, "wait": sys.stdin.readline}
        exec("\n" * (number % 3) + f"def made{number:03}(): park('made', wait)", names)
        names.pop(f"made{number:03}")()


def gil():
    def hold():
        sys.stdin.readline()
        LIBC_WITH_GIL.pause()

    def want():
        while True:
            time.sleep(0.001)

    say("ready", waiter=start(want, "waiter").native_id, holder=start(hold, "holder").native_id)
    time.sleep(600)


def collect():
    """The finalizer is a C function, so the collector stops there with the GIL held."""

    class Garbage:
        __del__ = staticmethod(LIBC_WITH_GIL.pause)

    start(park, "bystander")
    park("before", sys.stdin.readline)
    garbage = Garbage()
    garbage.cycle = garbage
    del garbage
    gc.collect()


def subinterpreter():
    source = "import time\ndef inside():\n    time.sleep(600)\ninside()"
    with contextlib.suppress(ImportError):
        import _xxsubinterpreters as interpreters
    with contextlib.suppress(ImportError):
        import _interpreters as interpreters
    start(Loader, "outside")
    interpreter = interpreters.create()
    say("entering")
    interpreters.run_string(interpreter, source)


# In `churn`, a function whose name ends in a letter calls only those that end in the same one.
def leaf_a(x):
    return x + 1


def leaf_b(x):
    return x + 2


def leaf_c(x):
    y = z = x
    return [y, z]


def middle_a(x):
    return leaf_a(x) + leaf_a(x)


def middle_b(x):
    return leaf_b(x) + leaf_b(x)


def middle_c(x):
    for y in range(x):
        yield leaf_c(y)


def churn():
    say("ready")
    while True:
        middle_a(1)
        middle_b(1)
        list(middle_c(2))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
