"""Java's virtual threads: where they are parked, and the requests that they serve."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MS, time_under
from servers import HOST
from source_lines import BLOCKED, time_on_line
from stacks import advice, let_it_sample
from toolchains import JAVAS, NEWEST_JAVA, VIRTUAL_THREAD_JAVAS, WORKLOADS, java, java_classes
from web_servers import HttpClient

pytestmark = pytest.mark.patient
KIOSK = WORKLOADS / "stacks/Kiosk.java"
HOT = ("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::apart*")
SETTINGS = [
    ("-XX:+UseG1GC", *HOT),
    ("-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-Xint"),
    # These are for the run of all versions.
    ("-XX:+UseParallelGC", "-XX:ObjectAlignmentInBytes=16", "-XX:TieredStopAtLevel=1", *HOT),
    ("-XX:+UseShenandoahGC", *HOT),
][: 4 if "21" in JAVAS else 2]


@pytest.fixture
def kiosk(spawn):
    def start(version, mode, *flags):
        server = spawn(java(version), "-Xmx32m", *flags, "-cp", java_classes(), "Kiosk", mode, HOST)
        return server.pid, server.figures()

    return start


def waits_of_tasks(capture, *filters):
    return capture.folded("--kind", "goroutine", "--idle", *filters)


def threads_under(capture, function):
    query = """
        WITH RECURSIVE under(id) AS (
            SELECT s.id FROM stacks s JOIN frames f ON f.id = s.frame WHERE f.name = ?
            UNION SELECT s.id FROM stacks s JOIN under ON s.parent = under.id)
        SELECT DISTINCT goroutine FROM events WHERE goroutine AND user_stack IN under"""
    return len(capture.sql(query, function))


@pytest.mark.parametrize(
    "version, flags",
    [
        *((version, flags) for version in VIRTUAL_THREAD_JAVAS for flags in SETTINGS),
        (NEWEST_JAVA, ("-XX:+UseCompactObjectHeaders",)),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0][5:],
)
def test_parked_threads_have_the_stacks_that_java_itself_gives(kiosk, record, version, flags):
    pid, lines = kiosk(version, "park", *flags)
    capture = let_it_sample(record("-p", pid)).stop()
    methods = [f"Kiosk.{name.split(':')[1]}" for name in reversed(lines)]
    (deep,) = (stack for stack in waits_of_tasks(capture) if "Kiosk.step" in stack)
    query = "SELECT line FROM lines WHERE function IN ('Kiosk.step', 'Kiosk.apartDescend')"

    assert [name for name in deep if name.startswith("Kiosk.")] == methods
    assert {row["line"] for row in capture.sql(query)} == set(list(lines.values())[:81])
    assert threads_under(capture, "Kiosk.takeLock") == 20
    assert threads_under(capture, "java.lang.VirtualThread.sleepNanos") == 20
    locked_ns = time_on_line(capture, BLOCKED, "Kiosk.takeLock", KIOSK, "the lock", "Kiosk.java")
    assert locked_ns == pytest.approx(20 * capture.json()["window_ns"], rel=0.1)
    for kind, frame in [
        ("lock", "Kiosk.takeLock"),
        ("sleep", "Kiosk.nap"),
        ("network", "sun.nio.ch.NioSocketImpl.read"),
    ]:
        assert time_under(waits_of_tasks(capture, "--wait-kind", kind), frame), kind
    # In Java 21 it is pinned to its carrier, which then waits.
    assert threads_under(capture, "Kiosk.enterMonitor") == 1


@pytest.mark.parametrize("version", VIRTUAL_THREAD_JAVAS)
def test_the_time_of_requests_goes_to_the_line_of_their_handler(kiosk, record, version):
    pid, figures = kiosk(version, "serve")

    def ask(_):
        with HttpClient(figures["port"]) as client:
            client.send("/price")
            client.input.read(client.read_head())

    ask(0)
    with ThreadPoolExecutor(4) as pool:
        capture = let_it_sample(record("-p", pid), lambda: list(pool.map(ask, range(12)))).stop()
    (service,) = capture.json()["services"]
    # Another virtual thread sleeps all the while, for no request.
    (sleep,) = (cause for cause in service["requests"]["causes"] if cause["kind"] == "sleep")

    assert sleep["stack"][sleep["stack"].index("Kiosk.nap") - 1] == "Kiosk.handle"
    assert not sleep["other_callers"] and sleep["request_ns"] > 100 * MS
    assert time_on_line(capture, BLOCKED, "Kiosk.handle", KIOSK, "the price", "Kiosk.java")


@pytest.mark.parametrize(
    "flag, words", [("-XX:+UseZGC", "ZGC"), ("-Djdk.trackAllThreads=false", "trackAllThreads")]
)
def test_threads_that_cannot_be_read_get_one_line(kiosk, record, flag, words):
    pid, _ = kiosk(NEWEST_JAVA, "park", flag)
    capture = let_it_sample(record("-p", pid)).stop()

    assert advice(capture).count(words) == 1
    assert not threads_under(capture, "Kiosk.takeLock")
