"""asyncio: where its tasks are parked, and what holds up its loop."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MS, ROOT, TIMEOUT, time_under
from stacks import let_it_sample
from toolchains import DEBIAN_PYTHON, PYTHONS, python

SCRIPT = ROOT / "tests/workloads/python/async_server.py"
CLIENTS = 5
# Tasks are sampled by the recorder itself, which sees none while it waits for a CPU.
NEVER_QUEUED = ("chrt", "--fifo", 1)

# The first use of a version installs it.
pytestmark = pytest.mark.timeout(600)
every_version = pytest.mark.parametrize("version", PYTHONS)


@pytest.fixture
def run(spawn, record):
    """Records while each client calls a handler, and returns the capture and the figures."""

    def call(port, handler, times):
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
            for _ in range(times):
                connection.sendall(f"{handler}\n".encode())
                assert connection.recv(3) == b"ok\n"

    def start(version, handler, times, *arguments, meanwhile=lambda _: None):
        server = spawn(python(version), SCRIPT, *arguments)
        port = server.figures()["port"]
        with socket.create_connection(("127.0.0.1", port)), ThreadPoolExecutor(CLIENTS) as pool:
            recording = record("-p", server.pid, prefix=NEVER_QUEUED)
            calls = [pool.submit(call, port, handler, times) for _ in range(CLIENTS)]
            meanwhile(recording)
            for done in calls:
                done.result()
            server.go()
            return recording.stop(), server.figures()

    return start


def lines_of(capture, function):
    source = SCRIPT.read_text().splitlines()
    rows = capture.sql("SELECT line FROM lines WHERE function = ?", function)
    return [source[row["line"] - 1] for row in rows]


def harmful(capture):
    return [found for found in capture.json()["findings"] if found["severity"] != "idle"]


@every_version
def test_a_blocking_call_in_a_handler_is_the_first_finding(run, version):
    capture, _ = run(version, "look_up", 4)

    first = harmful(capture)[0]
    assert (first["kind"], first["function"]) == ("sleep", "Shop.look_up")
    assert "event loop" in first["advice"]
    assert any(line.endswith("# line of look_up") for line in lines_of(capture, "Shop.look_up"))
    blocked = capture.folded("--kind", "offcpu")
    assert time_under(blocked, "Shop.serve", "Shop.look_up") >= 0.99 * CLIENTS * 4 * 30 * MS

    # The thread slept for the very tasks that were sampled while others had it.
    def tasks_in(*calls):
        rows = capture.sql("SELECT goroutine, name FROM events JOIN calls ON calls.id = call")
        return {row["goroutine"] for row in rows if row["name"] in calls} - {0, None}

    asleep = tasks_in("clock_nanosleep", "select", "pselect6")
    assert len(asleep) == CLIENTS
    assert asleep <= tasks_in("ready", "await read")


def test_a_handler_that_computes_is_named_before_the_tasks_behind_it(run):
    capture, _ = run(DEBIAN_PYTHON, "add_up", 6)

    # On a busy machine, the loop's thread also waits for a CPU there.
    first = next(found for found in harmful(capture) if found["kind"] != "runqueue")
    assert (first["kind"], first["function"]) == ("cpu", "Shop.add_up")
    assert "goroutines" not in harmful(capture)[0]


@every_version
def test_tasks_are_parked_under_their_chains_of_awaits(run, version):
    capture, figures = run(version, "reprice", 3)
    tasks = capture.folded("--kind", "goroutine")

    locked_ns = time_under(tasks, "Shop.serve", "Shop.reprice", "Lock.acquire")
    assert locked_ns == pytest.approx(figures["locked_ns"], rel=0.2)
    paused_ns = time_under(tasks, "Shop.serve", "Shop.reprice", "Shop.prices", "sleep")
    assert paused_ns == pytest.approx(figures["paused_ns"], rel=0.2)
    parked_ns = time_under(tasks, "take_jobs", "Queue.get")
    assert parked_ns == pytest.approx(20 * capture.json()["window_ns"], rel=0.03)
    for function in ("take_jobs", "Shop.reprice", "Shop.prices"):
        mark = f"# line of {function.split('.')[-1]}"
        assert any(line.endswith(mark) for line in lines_of(capture, function))

    findings = harmful(capture)
    assert (findings[0]["kind"], findings[0]["function"]) == ("lock", "Shop.reprice")
    assert "Shop.prices" in findings[0]["chain"][0]["stack"]
    waits = {found["function"] for found in findings if found["kind"] not in ("cpu", "runqueue")}
    assert not waits & {"take_jobs", "beat", "main", "Shop.serve"}


@every_version
def test_a_task_that_awaits_a_reply_names_the_peer(run, version):
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(TIMEOUT)
        port = upstream.getsockname()[1]

        def answer_late(recording):
            connections = [upstream.accept()[0] for _ in range(CLIENTS)]
            let_it_sample(recording)
            for connection in connections:
                connection.close()

        capture, _ = run(version, "ask_upstream", 1, port, meanwhile=answer_late)

    first = harmful(capture)[0]
    assert (first["kind"], first["function"]) == ("network", "Shop.ask_upstream")
    assert f"127.0.0.1:{port}" in first["resource"]
    assert "5 tasks of python" in capture.report()
    # The client that asks for nothing is no finding, though its handler reads as well.
    idle = [found for found in capture.json("--idle")["findings"] if found["severity"] == "idle"]
    assert ("network", "Shop.serve") in {(found["kind"], found["function"]) for found in idle}
