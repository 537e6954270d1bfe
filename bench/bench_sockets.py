"""What finding requests on sockets costs: a request, Redis, the start, and memory."""

import multiprocessing
import os
import resource
import socket
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from benchlib import Effort, Figure, interleave, peak_resident_mib, recording
from breakdown import descriptors, program_totals, timing_bpf
from servers import HOST, Redis
from slices import alternate
from throughput import SLICE_SECONDS, rate, switchable_recording, under_redis_benchmark

IDLE_CONNECTIONS = 50_000
# One has too few descriptors for the idle connections, and too few client ports for the new ones.
SERVERS = 5
SOCKET_PROGRAMS = ("on_data_ready", "on_recv", "on_send", "on_tcp_", "in_")


def bench_request(effort: Effort) -> Iterator[Figure]:
    """The client shares the server's CPU, so its own three passes of the hooks count too."""
    with (
        under_redis_benchmark() as (pid, count),
        switchable_recording("-p", pid) as whole,
        switchable_recording("-p", pid, "--no-sockets") as without,
    ):
        slices = alternate(
            effort.slicing_seconds,
            lambda: 1e9 / max(rate(count, SLICE_SECONDS / 2), 1),
            traced=whole.traced,
            empty=whole.empty,
            traced_without=without.traced,
            empty_without=without.empty,
        )
    yield Figure("a request, untraced", slices.mean("untraced"), "ns")
    for name, added, at_most in (
        ("added by the hooks on sockets", slices.added("traced", "traced_without"), 1000),
        ("  floor: empty programs on them", slices.added("empty", "empty_without"), None),
        ("  control: untraced against untraced", slices.added("control"), None),
        ("added by the rest of wallprof", slices.added("traced_without"), None),
        ("  floor", slices.added("empty_without"), None),
    ):
        yield Figure(name, added.value, "ns", at_most, margin=added.margin)


def bench_start(effort: Effort) -> Iterator[Figure]:
    def start_ms(*flags: str) -> float:
        began = time.monotonic()
        with recording("-p", os.getpid(), *flags):
            return 1000 * (time.monotonic() - began)

    runs = interleave(effort.rounds, bare=lambda: start_ms("--no-sockets"), sockets=start_ms)
    yield Figure("added to the start", runs.added("sockets"), "ms")


def socket_programs_ns(recorder_pid: int) -> int:
    ns, _ = program_totals(recorder_pid)
    return sum(ns[name] for name in ns if name.startswith(SOCKET_PROGRAMS))


def bench_counted(effort: Effort) -> Iterator[Figure]:
    """The kernel's timing adds to the programs, and leaves out the caches that they evict."""
    count, cpu = effort.pick(full=300_000, quick=60_000), max(os.sched_getaffinity(0))
    on_cpu = ["taskset", "-c", str(cpu)]
    with Redis() as redis, recording("-p", redis.pid) as recorder:
        os.sched_setaffinity(redis.pid, {cpu})
        for clients in (1, 50):
            before_ns = socket_programs_ns(recorder.pid)
            with timing_bpf():
                redis.benchmark("-t", "get", "-n", count, "-c", clients, prefix=on_cpu)
            each_ns = (socket_programs_ns(recorder.pid) - before_ns) / count
            yield Figure(f"in the socket programs, a request of -c {clients}", each_ns, "ns", 1000)


def map_mib(recorder_pid: int) -> float:
    """Of the recorder's BPF maps, as the kernel counts it."""
    maps = descriptors(recorder_pid, "map_type:")
    return sum(int(info.split("memlock:")[1].split()[0]) for info in maps) / 2**20


def memory_mib(recorder_pid: int) -> float:
    return map_mib(recorder_pid) + peak_resident_mib(recorder_pid)


@contextmanager
def several_servers(*arguments: str) -> Iterator[tuple[list[Redis], str]]:
    """Gives them, and their pids as -p takes them."""
    with ExitStack() as stack:
        servers = [stack.enter_context(Redis(*arguments)) for _ in range(SERVERS)]
        yield servers, ",".join(str(server.pid) for server in servers)


def hold_connections(port: int, count: int, steps: Connection) -> None:
    """Opens them; when told, makes one request on each; and keeps them until told again."""
    connections = [socket.create_connection((HOST, port), 60) for _ in range(count)]
    steps.send(None)
    steps.recv()
    for connection in connections:
        connection.sendall(b"PING\r\n")
        assert connection.recv(16) == b"+PONG\r\n"
    steps.send(None)
    steps.recv()


def bench_idle_connections(effort: Effort) -> Iterator[Figure]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    each, levels = IDLE_CONNECTIONS // SERVERS, []
    with (
        several_servers("--maxclients", str(each + 100)) as (servers, pids),
        recording("-p", pids) as recorder,
    ):

        def note_memory() -> None:
            time.sleep(2)
            levels.append(memory_mib(recorder.pid))

        note_memory()
        pipes = [multiprocessing.Pipe() for _ in servers]
        for server, (_, theirs) in zip(servers, pipes):
            arguments = (server.port, each, theirs)
            multiprocessing.Process(target=hold_connections, args=arguments, daemon=True).start()
            theirs.close()
        for _ in range(2):
            for ours, _ in pipes:
                ours.recv()
            note_memory()
            note_memory()
            for ours, _ in pipes:
                ours.send(None)
    before, _, silent, used, later = levels
    yield Figure(f"added by {IDLE_CONNECTIONS:,} idle connections", silent - before, "MiB", 8)
    yield Figure("by a request on each", used - silent, "MiB")
    yield Figure("while they are idle again", later - used, "MiB", at_most=1)


def bench_new_connections(effort: Effort) -> Iterator[Figure]:
    each = effort.pick(full=200_000, quick=40_000) // SERVERS
    with (
        several_servers() as (servers, pids),
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(SERVERS) as pool,
    ):

        def flood(server: Redis) -> None:
            server.benchmark("-t", "get", "-n", each, "-k", 0)

        def connections_a_second() -> float:
            began = time.monotonic()
            list(pool.map(flood, servers))
            return SERVERS * each / (time.monotonic() - began)

        path = Path(folder, "new.wallprof")
        with recording("-p", pids, path=path) as recorder:
            connections_a_second()
            before = memory_mib(recorder.pid)
            per_second = connections_a_second()
            growth = memory_mib(recorder.pid) - before
        with closing(sqlite3.connect(path)) as db:
            [(counted,)] = db.execute("SELECT sum(count) FROM buckets WHERE outcome = 0")
    miscounted = 100 * abs(counted / (2 * SERVERS * each) - 1)
    yield Figure("new connections", per_second, "/s", at_least=10_000)
    yield Figure("memory added by as many again", growth, "MiB", at_most=4)
    yield Figure("requests miscounted", miscounted, "%", at_most=1)
