"""What finding requests on sockets costs: a request, Redis, the start, and memory."""

import json
import multiprocessing
import os
import resource
import signal
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from benchlib import BUILD, Effort, Figure, cpu_seconds, interleave, peak_resident_mib, recording
from servers import HOST, Redis, output_of
from throughput import timing_bpf

IDLE_CONNECTIONS = 50_000
# One has too few descriptors for the idle connections, and too few client ports for the new ones.
SERVERS = 5
SOCKET_PROGRAMS = ("on_data_ready", "on_recv", "on_send", "on_tcp_", "in_")
SLICES, SLICE_SECONDS, TRIPS_A_SLICE = 30, 0.01, 1000


@contextmanager
def pinned(*command: object) -> Iterator["subprocess.Popen[str]"]:
    tied = ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", max(os.sched_getaffinity(0))]
    words = [str(word) for word in (*tied, *command)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def commands_served(redis: Redis) -> int:
    stats = output_of(redis.client("redis-cli", "info", "stats"))
    return int(stats.split("total_commands_processed:")[1].split()[0])


def request_and_trip_ns(
    redis: Redis, client: "subprocess.Popen[str]", ping_pong: "subprocess.Popen[str]"
) -> tuple[float, float]:
    """The CPU time of a request, its client's included, and of a trip, which take turns."""
    assert ping_pong.stdin and ping_pong.stdout

    def totals() -> tuple[float, float]:
        return cpu_seconds(redis.pid) + cpu_seconds(client.pid), cpu_seconds(ping_pong.pid)

    served, before = commands_served(redis), totals()
    for _ in range(SLICES):
        client.send_signal(signal.SIGCONT)
        time.sleep(SLICE_SECONDS)
        client.send_signal(signal.SIGSTOP)
        print(TRIPS_A_SLICE, file=ping_pong.stdin, flush=True)
        ping_pong.stdout.readline()
    requests, trips = (1e9 * (now - then) for now, then in zip(totals(), before))
    return requests / (commands_served(redis) - served), trips / (SLICES * TRIPS_A_SLICE)


def bench_request(effort: Effort) -> Iterator[Figure]:
    """
    The client shares the server's CPU. A machine's speed drifts by more than the cost, so a request
    is measured in trips of a byte through two pipes, which pass no socket hook.
    """
    trips_ns: list[float] = []
    with (
        Redis() as redis,
        pinned(BUILD / "bench/ping_pong") as ping_pong,
        pinned(*redis.client("redis-benchmark", "--csv", "-l", "-c", 1, "-t", "get")) as client,
    ):
        os.sched_setaffinity(redis.pid, {max(os.sched_getaffinity(0))})
        assert ping_pong.stdout and ping_pong.stdout.readline() == "ready\n"

        def trips_a_request(*flags: str) -> float:
            with recording("-p", redis.pid, *flags):
                client.send_signal(signal.SIGCONT)
                time.sleep(0.4)  # meanwhile the recorder settles
                client.send_signal(signal.SIGSTOP)
                request_ns, trip_ns = request_and_trip_ns(redis, client, ping_pong)
            trips_ns.append(trip_ns)
            return request_ns / trip_ns

        runs = interleave(
            effort.many_rounds,
            bare=lambda: trips_a_request("--no-sockets"),
            sockets=trips_a_request,
        )
    request_ns = runs.median("bare") * statistics.median(trips_ns)
    ratio, margin = runs.ratio("sockets"), runs.ratio_margin("sockets")
    added_ns, points = (ratio - 1) * request_ns, 100 * (1 - 1 / ratio)
    yield Figure("CPU time of a request under --no-sockets", request_ns, "ns")
    yield Figure("added to a request", added_ns, "ns", at_most=1000, margin=margin * request_ns)
    yield Figure("added to the throughput that Redis loses", points, "%", 2, margin=100 * margin)


def bench_start(effort: Effort) -> Iterator[Figure]:
    def start_ms(*flags: str) -> float:
        began = time.monotonic()
        with recording("-p", os.getpid(), *flags):
            return 1000 * (time.monotonic() - began)

    runs = interleave(effort.rounds, bare=lambda: start_ms("--no-sockets"), sockets=start_ms)
    yield Figure("added to the start", runs.added("sockets"), "ms")


def descriptors(pid: int, field: str) -> Iterator[str]:
    """What the kernel says of those that have the field."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            if field in (info := path.read_text()):
                yield info


def socket_programs_ns(recorder_pid: int) -> int:
    ids = {int(i.split("prog_id:")[1].split()[0]) for i in descriptors(recorder_pid, "prog_type:")}
    return sum(
        program.get("run_time_ns", 0)
        for number in ids
        for program in [json.loads(output_of(["bpftool", "--json", "prog", "show", "id", number]))]
        if program["name"].startswith(SOCKET_PROGRAMS)
    )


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
            rate = connections_a_second()
            growth = memory_mib(recorder.pid) - before
        with closing(sqlite3.connect(path)) as db:
            [(counted,)] = db.execute("SELECT sum(count) FROM buckets WHERE outcome = 0")
    miscounted = 100 * abs(counted / (2 * SERVERS * each) - 1)
    yield Figure("new connections", rate, "/s", at_least=10_000)
    yield Figure("memory added by as many again", growth, "MiB", at_most=4)
    yield Figure("requests miscounted", miscounted, "%", at_most=1)
