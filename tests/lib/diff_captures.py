"""Synthetic captures for diffs, where it matters how the time is spread over the window."""

import heapq
import itertools
import random

from harness import MS, SECOND
from synthetic import (
    BLOCKED,
    CPU_PERIOD_NS,
    RESOURCE_TCP,
    RUNNABLE,
    RUNNING,
    STATE_COLUMNS,
    Synthetic,
)


def steadily(add_wait, comm, total_ns, *where, waits=20, **more):
    """A new thread with equal waits all through the window. `add_wait` is a Synthetic's method."""
    made = add_wait.__self__
    thread = made.thread(comm)
    for turn in range(waits):
        add_wait(thread, total_ns // waits, *where, start_ns=turn * made.window_ns // waits, **more)


def run_steadily(made, thread, samples, stack):
    for turn in range(samples):
        start_ns = turn * made.window_ns // samples
        made.wait(thread, 0, stack, state=RUNNING, weight_ns=CPU_PERIOD_NS, start_ns=start_ns)


def add_request(made, thread, start_ns, duration_ns, state=BLOCKED):
    label = made.intern("labels", text="handle")
    times = {"start_ns": start_ns, "duration_ns": duration_ns, STATE_COLUMNS[state]: duration_ns}
    made.add("requests", thread=thread, label=label, **times)


def noisy_service(path, seed, reply_ms=30, requests=True):
    """
    Five seconds of a service whose waits come at random, in busy and calm spells. Its CPU time and
    run queue also differ from run to run.
    """
    chance, made = random.Random(seed), Synthetic(path, window_ns=5 * SECOND)

    def times(mean_ms, gap_ms):
        """The start and the length of each wait."""
        now, pace = 0, 1
        while True:
            pace = chance.uniform(0.5, 1.5) if chance.random() < 0.1 else pace
            now += int(chance.expovariate(pace / gap_ms) * MS)
            length = int(mean_ms * chance.lognormvariate(0, 0.25) * MS)
            if now + length > made.window_ns:
                return
            yield now, length
            now += length

    asker = made.thread("ask")
    for start, length in times(reply_ms, 50):
        made.reply(asker, length, "main;ask", "10.0.0.7:5432", start_ns=start)
        if requests:
            add_request(made, asker, start, length)
    for number in range(12):
        thread = made.thread(f"front-{number}")
        for start, length in times(20 + 20 * number, 100 + 150 * number):
            made.lock(thread, length, f"main;route{number}", f"lock{number}", start_ns=start)
    worker, speed = made.thread("work"), chance.uniform(0.85, 1.15)
    for start in range(0, made.window_ns, CPU_PERIOD_NS):
        if chance.random() < 0.5 * speed:
            stack = f"main;step{chance.randrange(4)}"
            made.wait(worker, 0, stack, state=RUNNING, weight_ns=CPU_PERIOD_NS, start_ns=start)
    queued = made.thread("queued")
    for start, length in times(chance.uniform(1, 8), 30):
        made.wait(queued, length, "main;poll", state=RUNNABLE, start_ns=start)
    return made.finish()


def plain_services(path, latencies_ms):
    """A program on one address in network namespaces. `latencies_ms` has a list for each."""
    made = Synthetic(path)
    for namespace, latencies in latencies_ms.items():
        thread = made.thread("worker", pid=100 * namespace)
        socket = {"net_namespace": namespace, "type": RESOURCE_TCP, "listen": "0.0.0.0:8000"}
        service = made.add("services", process=len(made.ledgers), **socket)
        for turn, ms in enumerate(latencies):
            start_ns, key = turn * made.window_ns // len(latencies), namespace << 20 | turn
            whole = dict.fromkeys(("duration_ns", "weight_ns", "reply_ns"), ms * MS)
            row = {"thread": thread, "reply_thread": thread, "key": key, "connection": key}
            made.add("socket_requests", service=service, start_ns=start_ns, **whole, **row)
    return made.finish()


def queueing_service(
    path, workers=1, reply_ms=31, clients=12, listen="127.0.0.1:8000", seed=0, audit_from=None
):
    """
    Five seconds of a server that asks a backend once a request, for clients that never rest.
    From the time `audit_from` on, it then waits 200 ms for another.
    """
    chance, made = random.Random(seed), Synthetic(path, window_ns=5 * SECOND)
    threads = [made.thread("worker") for _ in range(workers)]
    service = made.add("services", process=1, type=RESOURCE_TCP, listen=listen)
    free, arrivals = dict.fromkeys(threads, 0), list(range(1, clients + 1))
    for key in itertools.count(1):
        start, thread = heapq.heappop(arrivals), min(free, key=free.get)
        read, reply_ns = max(start, free[thread]), int(reply_ms * MS * chance.uniform(0.9, 1.1))
        audit_ns = 200 * MS if audit_from and read >= audit_from else 0
        free[thread] = end = read + reply_ns + audit_ns
        if end > made.window_ns:
            return made.finish()
        made.reply(thread, reply_ns, "main;handle;ask", "10.0.0.7:5432", start_ns=read)
        if audit_ns:
            asked = read + reply_ns
            made.reply(thread, audit_ns, "main;handle;audit", "10.0.0.9:80", start_ns=asked)
        whole = dict.fromkeys(("duration_ns", "weight_ns", "reply_ns"), end - start)
        instants = dict.fromkeys(("read_ns", "handover_ns"), read - start)
        row = {"thread": thread, "reply_thread": thread, "key": key, "connection": key}
        made.add("socket_requests", service=service, start_ns=start, **whole, **instants, **row)
        heapq.heappush(arrivals, end + 1000)
