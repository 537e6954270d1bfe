"""Real Node servers, started with no flag before the recording."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest
from harness import TIMEOUT
from servers import output_of
from stacks import advice, environment
from toolchains import NEWEST_NODE, NODES, WORKLOADS, node

pytestmark = pytest.mark.patient
SERVER, TIERS = WORKLOADS / "stacks/node/server.js", WORKLOADS / "stacks/node/tiers.js"
PERF_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")
RUNNING, BLOCKED = 0, 3
each_version = pytest.mark.parametrize("version", NODES)


def place(function, script, mark):
    lines = script.read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
    return function, str(script), number


def weights(capture, state):
    """Time by stack, root first. A frame is its name, its file and its line."""
    lines = {row["frame"]: (row["file"], row["line"]) for row in capture.sql("SELECT * FROM lines")}
    names = {row["id"]: row["name"] for row in capture.sql("SELECT id, name FROM frames")}
    stacks = {None: (), 0: ()}
    for row in capture.sql("SELECT * FROM stacks ORDER BY id"):
        frame = (names[row["frame"]], *lines.get(row["frame"], ("", 0)))
        stacks[row["id"]] = stacks[row["parent"]] + (frame,)
    found = Counter()
    query = "SELECT * FROM events JOIN threads t ON t.id = thread WHERE role = 0 AND state = ?"
    for row in capture.sql(query, state):
        found[stacks[row["user_stack"]]] += row["weight_ns"]
    return found


def share(stacks, among, *frames):
    """Of the time in the stacks that `among` accepts, the part with these frames in this order."""

    def holds(stack):
        rest = iter(stack)
        return all(frame in rest for frame in frames) and stack[0][0] == "_start"

    chosen = {stack: ns for stack, ns in stacks.items() if among(stack)}
    return sum(ns for stack, ns in chosen.items() if holds(stack)) / sum(chosen.values())


def calls(name):
    return lambda stack: any(name in frame[0] for frame in stack)


in_atomics_wait = calls("FutexEmulation::Wait")


@pytest.fixture
def serve(spawn, record):
    """Records a server while each client asks for its route so many times.

    A `late` recorder reads nothing until all have been answered.
    """

    def ask(port, route, times):
        connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        for _ in range(times):
            connection.request("GET", f"/{route}")
            connection.getresponse().read()
        connection.close()

    def run(program, *clients, flags=(), late=False):
        server = spawn(program, *flags, SERVER)
        port = server.figures()["port"]
        for route in {route for route, _ in clients}:
            ask(port, route, 1)
        recording = record("-p", server.pid, env=environment())
        if late:
            recording.popen.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(lambda client: ask(port, *client), clients))
        recording.popen.send_signal(signal.SIGCONT)
        return recording.stop()

    return run


def first_finding(capture):
    """But for a shortage of CPUs, which other programs may cause."""
    return next(found for found in capture.json()["findings"] if found["kind"] != "runqueue")


@each_version
def test_a_blocking_call_is_the_first_finding_with_its_handlers_line(serve, version):
    capture = serve(node(version), ("stock", 60), ("health", 60))
    frames = (
        place("handle", SERVER, "handle"),
        place("stock", SERVER, "stock"),
        place("waitForStock", SERVER, "waits"),
    )
    first = first_finding(capture)
    named = share(weights(capture, BLOCKED), in_atomics_wait, *frames)

    assert named >= 0.99
    assert first["function"] == "waitForStock" and "blocks the event loop" in first["advice"]
    assert "Node" not in advice(capture)


@each_version
def test_a_long_computation_is_the_first_finding_with_its_handlers_line(serve, version):
    capture = serve(node(version), ("price", 40))
    frames = (place("price", SERVER, "price"), place("priceBasket", SERVER, "computes"))
    first = first_finding(capture)

    # Leaves out the answering of requests and the compiler's threads, but nothing without a name.
    def in_handler(stack):
        return any(calls(name)(stack) for name in ("price", "[jit]", "[truncated]"))

    named = share(weights(capture, RUNNING), in_handler, *frames)

    assert named >= 0.95
    assert first["function"] == "priceBasket" and "blocks the event loop" in first["advice"]


@each_version
def test_work_in_a_synchronous_call_is_charged_to_the_handler(serve, version):
    first = first_finding(serve(node(version), ("login", 25), ("health", 25)))

    assert (first["kind"], first["function"]) == ("cpu", "login")
    assert "blocks the event loop" in first["advice"]


def shares_of_closures(stacks):
    """For each way to wait, the shares of the closure that waits so and of the other."""
    first, second = place("first", SERVER, "first"), place("second", SERVER, "second")
    in_spawn = calls("SyncProcessRunner")
    return [
        (share(stacks, in_atomics_wait, first), share(stacks, in_atomics_wait, second)),
        (share(stacks, in_spawn, second), share(stacks, in_spawn, first)),
    ]


@each_version
@pytest.mark.parametrize("late", [False, True], ids=["prompt", "late"])
def test_closures_that_move_and_die_keep_their_own_names(serve, version, late):
    capture = serve(node(version), ("churn", 8), flags=["--no-compact"], late=late)

    for own, other in shares_of_closures(weights(capture, BLOCKED)):
        assert own >= 0.99 and not other


@each_version
def test_bytecode_that_moved_before_it_was_read_gives_no_wrong_name(serve, version):
    capture = serve(node(version), ("churn", 8), late=True)

    for _, other in shares_of_closures(weights(capture, BLOCKED)):
        assert not other


@each_version
def test_a_full_thread_pool_is_a_major_finding(serve, version):
    findings = serve(node(version), *[("stretch", 2)] * 16).json()["findings"]
    pool = next(found for found in findings if found["resource"] == "libuv thread pool")

    assert pool["severity"] == "major" and "UV_THREADPOOL_SIZE" in pool["advice"]


def test_a_thread_pool_with_room_is_no_finding(serve):
    findings = serve(node(NEWEST_NODE), ("hash", 30)).json()["findings"]

    assert any(found["kind"] == "cpu" for found in findings)
    # Nor are its threads, which wait for jobs.
    assert not any(found["kind"] == "condition" for found in findings)


@each_version
@pytest.mark.parametrize("tier", ["interpreted", "baseline", "maglev", "turbofan"])
def test_each_tier_gives_the_same_frames(spawn, record, version, tier):
    if tier == "maglev" and version not in ("24", "25", NEWEST_NODE):
        tier = "turbofan"  # Node had no use for it before.
    target = spawn(node(version), "--allow-natives-syntax", "--sparkplug", TIERS, tier).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()
    target.figures()
    frames = (
        place("order", TIERS, "outer"),
        place("shop.count", TIERS, "middle"),
        place("get größe", TIERS, "inner"),
    )

    assert share(weights(recording.stop(), BLOCKED), in_atomics_wait, *frames) == 1


def pose_as_unknown_version(pid):
    maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    first = next(words for words in maps if "libnode.so" in words[-1])
    symbols = output_of(["nm", "-D", first[-1]], TIMEOUT).splitlines()
    offset = next(line.split()[0] for line in symbols if line.endswith("Version6major_E"))
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(first[0].split("-")[0], 16) + int(offset, 16))
        memory.write((99).to_bytes(4, "little"))


@pytest.mark.parametrize("flags", [(), PERF_FLAGS], ids=["no-flag", "perf-flags"])
def test_an_unknown_version_has_names_only_from_a_perf_map(spawn, record, tmp_path, flags):
    command = (node(NEWEST_NODE), *flags, "--allow-natives-syntax", TIERS, "interpreted")
    target = spawn(*command, cwd=tmp_path).ready()
    pose_as_unknown_version(target.pid)
    recording = record("-p", target.pid, env=environment())
    target.go()
    target.figures()
    capture = recording.stop()
    Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    stacks = [stack for stack in weights(capture, BLOCKED) if in_atomics_wait(stack)]

    assert stacks and all(stack[0][0] == "_start" for stack in stacks)
    assert all(calls("order")(stack) == bool(flags) for stack in stacks)
    assert advice(capture).count("V8 99.6 that is not known") == (not flags)
