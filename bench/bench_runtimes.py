"""What it costs to see inside language runtimes."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app_servers import Aiohttp, PackagedPhpFpm, Puma
from benchlib import ROOT, Effort, Figure, cpu_seconds, recording
from servers import HOST
from throughput import child, cost_to_service, counter_of
from toolchains import DEBIAN_JAVA, NEWEST_GO, NEWEST_JAVA, NEWEST_NODE, go_build, java, node
from web_servers import Gunicorn, Nginx

# Each answers with the same list of 200 items, as JSON.
SERVERS = ROOT / "bench/servers"
# With a worker for each CPU, none is left over for wallprof.
WORKERS = str(len(os.sched_getaffinity(0)))
CONNECTIONS = 16
COMPILING_SECONDS = 20

AIOHTTP_MAIN = """
import sys
from aiohttp import web

async def handle(request):
    return web.Response(body=items())

server = web.Application()
server.router.add_get("/", handle)
web.run_app(server, host=sys.argv[1], port=int(sys.argv[2]))
"""


class AiohttpItems(Aiohttp):
    source = (SERVERS / "items.py").read_text() + AIOHTTP_MAIN


def go_program() -> Path:
    return go_build(ROOT / "bench/go_server.go", NEWEST_GO, "stripped")


@contextmanager
def go_server(sleepers: int) -> Iterator[tuple[int, list[object]]]:
    """Yields its pid, and the command that loads it."""
    with child(go_program(), "serve", sleepers) as server:
        assert server.stdout
        yield server.pid, [go_program(), "load", server.stdout.readline().strip(), 32]


def cost_under_load(effort: Effort, pid: int, port: int, warm_seconds: int = 1) -> Iterator[Figure]:
    with child(go_program(), "load", f"{HOST}:{port}", CONNECTIONS) as client:
        time.sleep(warm_seconds)
        yield from cost_to_service(effort, counter_of(client), "-p", pid, at_most=5)


def cost_to_tomcat(effort: Effort, version: str, threads: str) -> Iterator[Figure]:
    command = (java(version), "-cp", "/usr/share/java/tomcat10-embed-core.jar")
    with tempfile.TemporaryDirectory() as folder:
        with child(*command, SERVERS / "Items.java", HOST, folder, threads) as server:
            assert server.stdout
            port = int(server.stdout.readline())
            yield from cost_under_load(effort, server.pid, port, COMPILING_SECONDS)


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
    source = (SERVERS / "items.py").read_text()
    with Gunicorn("--workers", WORKERS, "--threads", "4", app=source) as server:
        yield from cost_under_load(effort, server.pid, server.port)


def bench_asyncio(effort: Effort) -> Iterator[Figure]:
    with AiohttpItems() as server:
        yield from cost_under_load(effort, server.pid, server.port)


def bench_java(effort: Effort) -> Iterator[Figure]:
    yield from cost_to_tomcat(effort, DEBIAN_JAVA, "platform")


def bench_virtual_threads(effort: Effort) -> Iterator[Figure]:
    yield from cost_to_tomcat(effort, NEWEST_JAVA, "virtual")


def bench_node(effort: Effort) -> Iterator[Figure]:
    script = (node(NEWEST_NODE), SERVERS / "items.js")
    with child(*script) as server:
        assert server.stdout
        with child(*script, server.stdout.readline().strip()) as client:
            yield from cost_to_service(effort, counter_of(client), "-p", server.pid, at_most=5)


def bench_php(effort: Effort) -> Iterator[Figure]:
    with PackagedPhpFpm(pages=[SERVERS / "items.php"]) as server:
        script = f"SCRIPT_FILENAME {server.folder}/items.php"
        root = f"fastcgi_pass {HOST}:{server.port}; fastcgi_param {script};"
        with Nginx(f"{root} fastcgi_param REQUEST_METHOD GET;") as front:
            yield from cost_under_load(effort, server.pid, front.port)


def bench_ruby(effort: Effort) -> Iterator[Figure]:
    options = ("--workers", WORKERS, "--threads", "4:4", "--environment", "production")
    with Puma(*options, app=SERVERS / "items.ru") as server:
        yield from cost_under_load(effort, server.pid, server.port)
