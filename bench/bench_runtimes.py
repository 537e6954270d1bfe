"""What it costs to see inside language runtimes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchlib import ROOT, Effort, Figure, cpu_seconds, recording
from throughput import child, cost_to_service, counter_of
from toolchains import (
    DEBIAN_JAVA,
    DEBIAN_PHP,
    DEBIAN_PYTHON,
    DEBIAN_RUBY,
    NEWEST_GO,
    NEWEST_NODE,
    go_build,
    java,
    node,
    php,
    python,
    ruby,
)

# Counts rounds of a few calls and a short sleep, and prints the count for each line of input.
PYTHON_LOOP = """
import sys, threading, time
rounds = 0
def call(depth): return call(depth - 1) if depth else (sum(range(2000)), time.sleep(0))
def work():
    global rounds
    while True:
        call(30)
        rounds += 1
for _ in range(4): threading.Thread(target=work, daemon=True).start()
for line in sys.stdin: print(rounds, flush=True)
"""

# Likewise, in 200 asyncio tasks that keep one loop busy.
ASYNCIO_LOOP = """
import asyncio, sys, threading
rounds = 0
async def call(depth): await (call(depth - 1) if depth else asyncio.sleep(0.001))
async def work():
    global rounds
    while True:
        await call(5)
        sum(range(2000))
        rounds += 1
async def main(): await asyncio.gather(*(work() for _ in range(200)))
threading.Thread(target=asyncio.run, args=[main()], daemon=True).start()
for line in sys.stdin: print(rounds, flush=True)
"""

# These two count likewise. PHP has no threads, so it looks for input between rounds.
PHP_LOOP = """
function call($depth) { $depth ? call($depth - 1) : usleep(min(range(1, 50000))); }
stream_set_blocking(STDIN, false);
for ($rounds = 0; ; $rounds++) { call(30); if (fgets(STDIN)) echo $rounds, PHP_EOL; }
"""

RUBY_LOOP = """
def call(depth) = depth.zero? ? (2000.times { _1 } && sleep(0.00001)) : call(depth - 1)
rounds = 0
4.times { Thread.new { loop { call(30); rounds += 1 } } }
$stdout.sync = true
$stdin.each_line { puts rounds }
"""


@contextmanager
def go_server(sleepers: int) -> Iterator[tuple[int, list[object]]]:
    """Yields its pid, and the command that loads it."""
    program = go_build(ROOT / "bench/go_server.go", NEWEST_GO, "stripped")
    with child(program, "serve", sleepers) as server:
        assert server.stdout
        yield server.pid, [program, "load", server.stdout.readline().strip()]


def bench_go_server(effort: Effort) -> Iterator[Figure]:
    with go_server(0) as (pid, load), child(*load) as client:
        yield from cost_to_service(effort, counter_of(client), "-p", pid, at_most=3)


def bench_goroutines(effort: Effort) -> Iterator[Figure]:
    seconds = effort.pick(full=10, quick=4)
    with go_server(10_000) as (pid, load), child(*load), recording("-p", pid) as recorder:
        before = cpu_seconds(recorder.pid)
        time.sleep(seconds)
        used = 100 * (cpu_seconds(recorder.pid) - before) / seconds
    yield Figure("wallprof's CPU, that server with 10,000 goroutines", used, "%", at_most=10)


def bench_python(effort: Effort) -> Iterator[Figure]:
    with child(python(DEBIAN_PYTHON), "-c", PYTHON_LOOP) as program:
        yield from cost_to_service(effort, counter_of(program), "-p", program.pid, at_most=5)


def bench_asyncio(effort: Effort) -> Iterator[Figure]:
    with child(python(DEBIAN_PYTHON), "-c", ASYNCIO_LOOP) as program:
        yield from cost_to_service(effort, counter_of(program), "-p", program.pid, at_most=5)


def bench_java(effort: Effort) -> Iterator[Figure]:
    with child(java(DEBIAN_JAVA), ROOT / "bench/Loop.java") as program:
        yield from cost_to_service(effort, counter_of(program), "-p", program.pid, at_most=5)


def bench_node(effort: Effort) -> Iterator[Figure]:
    script = (node(NEWEST_NODE), ROOT / "bench/node_server.js")
    with child(*script) as server:
        assert server.stdout
        with child(*script, server.stdout.readline().strip()) as client:
            yield from cost_to_service(effort, counter_of(client), "-p", server.pid, at_most=5)


def bench_php(effort: Effort) -> Iterator[Figure]:
    with child(php(DEBIAN_PHP), "-r", PHP_LOOP) as program:
        yield from cost_to_service(effort, counter_of(program), "-p", program.pid, at_most=5)


def bench_ruby(effort: Effort) -> Iterator[Figure]:
    with child(ruby(DEBIAN_RUBY), "-e", RUBY_LOOP) as program:
        yield from cost_to_service(effort, counter_of(program), "-p", program.pid, at_most=5)
