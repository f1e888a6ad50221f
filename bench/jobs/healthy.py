"""healthy.py JOB SECONDS

Repeats a job whose tasks wait for each other with no timeout, and always get on. Now and then one
keeps the others waiting for seconds, which is when they look most like a deadlock.
"""

import asyncio
import multiprocessing
import queue
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

ITEMS = 200
WORKERS = 3
LONG_S = 1.5
BLOCK = b"x" * 200_000 + b"\n"  # more than a pipe holds


def work(item: int) -> int:
    is_long = item == ITEMS // 2
    until = time.monotonic() + (LONG_S if is_long else random.uniform(0, 0.005))
    if is_long and random.random() < 0.5:
        time.sleep(LONG_S)
    while time.monotonic() < until:
        pass
    return item


def queues() -> None:
    links: list[queue.Queue[int]] = [queue.Queue(2) for _ in range(WORKERS)]

    def stage(at: int) -> None:
        for _ in range(ITEMS):
            item = links[at].get()
            if at + 1 < WORKERS:
                links[at + 1].put(item)
            else:
                work(item)

    with ThreadPoolExecutor(WORKERS) as pool:
        stages = pool.map(stage, range(WORKERS))
        for item in range(ITEMS):
            links[0].put(item)
        list(stages)


def thread_pool() -> None:
    lock = threading.Lock()

    def work_alone(item: int) -> int:
        with lock:
            return work(item)

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(work_alone, range(ITEMS)))


def process_pool() -> None:
    method = random.choice(multiprocessing.get_all_start_methods())
    with multiprocessing.get_context(method).Pool(WORKERS) as pool:
        list(pool.imap(work, range(ITEMS)))


def barrier() -> None:
    context = multiprocessing.get_context("fork")
    meeting, lock = context.Barrier(WORKERS), context.Lock()

    def take_steps(rank: int) -> None:
        for step in range(ITEMS // WORKERS):
            with lock:
                work(step * WORKERS + rank)
            meeting.wait()

    ranks = [context.Process(target=take_steps, args=(rank,)) for rank in range(WORKERS)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
        assert rank.exitcode == 0


def event_loop() -> None:
    async def handle(item: int, slots: asyncio.Semaphore) -> None:
        async with slots:
            await asyncio.to_thread(work, item)
            if item % 10 == 0:
                pipe = subprocess.PIPE
                child = await asyncio.create_subprocess_exec("gzip", stdin=pipe, stdout=pipe)
                await child.communicate(BLOCK)

    async def handle_all() -> None:
        slots = asyncio.Semaphore(WORKERS)
        await asyncio.gather(*(handle(item, slots) for item in range(ITEMS)))

    asyncio.run(handle_all())


def client_and_server() -> None:
    def serve(listener: socket.socket) -> None:
        for item in range(ITEMS):
            with listener.accept()[0] as client, client.makefile("rb") as request:
                work(item)
                client.sendall(request.readline())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("fork").Process(target=serve, args=(listener,))
        server.start()
        for item in range(ITEMS):
            with socket.create_connection(listener.getsockname()) as connection:
                connection.sendall(BLOCK)
                work(item)
                assert connection.makefile("rb").read() == BLOCK
        server.join()


def coprocess() -> None:
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
        ThreadPoolExecutor(1) as feeder,
    ):
        assert child.stdin and child.stdout
        feeder.submit(child.stdin.writelines, [BLOCK] * ITEMS)
        feeder.submit(child.stdin.close)
        for item, _ in enumerate(child.stdout):
            work(item)


JOBS = [queues, thread_pool, process_pool, barrier, event_loop, client_and_server, coprocess]

if __name__ == "__main__":
    job = {job.__name__: job for job in JOBS}[sys.argv[1]]
    end = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end:
        job()
