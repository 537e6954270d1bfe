"""Go programs: their stacks, and the waits of their goroutines."""

import os
import random
import re
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest
from harness import MS, ROOT, SECOND, Process, Recording, time_under
from servers import output_of
from toolchains import DEBIAN_GO, NEWEST_GO, go_build

SOURCES = ROOT / "tests/workloads/go"
BOTH = (DEBIAN_GO, NEWEST_GO)
BUILDS = [(version, style) for version in BOTH for style in ("plain", "stripped", "pie")]

# A first build compiles Go's library.
pytestmark = pytest.mark.timeout(600)


def program(name, version=DEBIAN_GO, style="plain"):
    return go_build(SOURCES / f"{name}.go", version, style)


def goroutine_waits(capture):
    """Each wait with its stack as text, leaf first."""
    return capture.sql(
        """WITH RECURSIVE paths(id, text) AS (
               SELECT 0, '' UNION ALL
               SELECT stacks.id, frames.name || ';' || paths.text FROM stacks
               JOIN paths ON coalesce(stacks.parent, 0) = paths.id
               JOIN frames ON frames.id = stacks.frame)
           SELECT events.*, paths.text AS stack, calls.name AS reason, resources.name AS awaited
           FROM events JOIN paths ON paths.id = user_stack JOIN calls ON calls.id = call
           LEFT JOIN resources ON resources.id = resource WHERE events.flags & 128"""
    )


def waits_in(capture, function):
    return [wait for wait in goroutine_waits(capture) if f";main.{function};" in wait["stack"]]


def wait_until_parked(pid):
    """All that `waits` has left to do after "ready" is done once its threads are asleep."""
    while True:
        files = Path(f"/proc/{pid}/task").glob("*/stat")
        states = [path.read_text().rsplit(")", 1)[1].split()[0] for path in files]
        if "R" not in states:
            return
        time.sleep(0.005)


@pytest.fixture(scope="module", params=BUILDS, ids="-".join)
def parked(request, tmp_path_factory):
    version, style = request.param
    process = Process([program("waits", version, style)]).ready()
    try:
        wait_until_parked(process.pid)
        path = tmp_path_factory.mktemp("go") / "parked.wallprof"
        recording = Recording(path, "-p", process.pid, "-d", 0.5)
        capture = recording.wait()
        recording.kill()
    finally:
        process.kill()
    capture.version, capture.has_symbols = version, style == "plain"
    capture.window_ns = capture.json()["window_ns"]
    return capture


def test_the_version_is_recorded(parked):
    assert parked.sql("SELECT 1 FROM processes WHERE runtime = ?", f"go{parked.version}")
    assert parked.json()["lost"]["events"] == 0


def test_a_wait_that_lasts_is_one_event_for_the_whole_window(parked):
    waits = waits_in(parked, "awaitMutex")
    assert len({wait["goroutine"] for wait in waits}) == len(waits) == 3
    assert [wait["weight_ns"] for wait in waits] == [parked.window_ns] * 3


def test_stacks_are_whole_with_inlined_functions_and_without_wrappers(parked):
    stacks = parked.folded("--kind", "goroutine")
    assert all(stack[1] == "runtime.goexit" for stack in stacks)
    starts = {stack[2:5] for stack in stacks}
    assert ("main.awaitMutex", "main.takeStock", "sync.(*Mutex).Lock") in starts
    assert ("main.awaitReceive[...]", "runtime.chanrecv1", "runtime.chanrecv") in starts


def test_frames_have_their_files_and_lines(parked):
    source = (SOURCES / "waits.go").read_text().splitlines()
    for function in ("takeStock", "awaitMutex"):
        (row,) = parked.sql("SELECT file, line FROM lines WHERE function = ?", f"main.{function}")
        assert row["file"].endswith("/waits.go")
        assert source[row["line"] - 1].endswith(f"// line of {function}")


def test_locks_channels_and_sockets_are_named(parked):
    address = "0x[0-9a-f]+"
    with_and_without_symbols = {
        "awaitMutex": ("main.stockLock", address),
        "awaitHeapMutex": (r"\*main.savings", address),
        "awaitReadLock": ("main.tableLock", address),
        "awaitWriteLock": ("main.tableLock", address),
        "awaitGroup": ("main.pending", address),
        "awaitSend": ("main.jobs", "chan main.job"),
        "awaitReceive[...]": ("chan main.job",) * 2,
        "awaitReply": (r"127.0.0.1:\d+",) * 2,
    }
    names = {name: waits_in(parked, name)[0]["awaited"] for name in with_and_without_symbols}
    for function, patterns in with_and_without_symbols.items():
        assert re.fullmatch(patterns[not parked.has_symbols], names[function] or ""), function
    assert names["awaitReadLock"] == names["awaitWriteLock"] != names["awaitMutex"]


def test_each_wait_has_its_kind_and_only_locks_are_sure_to_do_harm(parked):
    findings = [found for found in parked.json("--idle")["findings"] if "goroutines" in found]
    judged = {
        found["function"]: (found["kind"], found["operation"], found["severity"])
        for found in findings
    }
    expected = {
        "main.takeStock": ("lock", "", "major"),
        "main.awaitHeapMutex": ("lock", "", "major"),
        "main.awaitSend": ("channel", "write", "minor"),
        "main.awaitReceive[...]": ("channel", "read", "idle"),
        "main.awaitSelect": ("channel", "", "idle"),
        "main.awaitGroup": ("condition", "", "idle"),
        "main.awaitCondition": ("condition", "", "idle"),
        "main.awaitTimer": ("sleep", "", "idle"),
        "main.awaitReply": ("network", "read", "minor"),
        "main.awaitRequest": ("network", "read", "idle"),
        "main.awaitClient": ("network", "accept", "idle"),
    }
    assert {function: judged.get(function) for function in expected} == expected
    assert ("lock", "rwlock", "major") in judged.values()
    assert (findings[0]["function"], findings[0]["goroutines"]) == ("main.takeStock", 3)
    assert all(found["idle"] for found in findings if found["function"].startswith("runtime."))


def test_a_thread_in_a_system_call_names_its_goroutine(parked):
    assert time_under(parked.folded(), "main.awaitSyscall") > parked.window_ns / 2
    rows = parked.sql(
        """SELECT goroutine, sum(weight_ns) AS ns FROM events JOIN calls ON calls.id = call
           WHERE calls.name IN ('nanosleep', 'read') AND goroutine GROUP BY goroutine"""
    )
    # The main goroutine is still reading at the end, so it is found from outside.
    assert [row["goroutine"] == 1 for row in rows] == [True, False]
    assert all(row["ns"] > parked.window_ns / 2 for row in rows)


@pytest.mark.parametrize("hook", [(), ("--resume-hook", "sys_exit")], ids=["best", "sys_exit"])
@pytest.mark.parametrize("version, style", [(DEBIAN_GO, "cgo"), (NEWEST_GO, "cgo-stripped")])
def test_stacks_cross_from_c_to_the_goroutine(spawn, record, version, style, hook):
    process = spawn(program("calls_c", version, style)).ready()
    capture = record("-p", process.pid, "-d", 0.4, *hook).wait()
    stacks = capture.folded()
    for caller in ("main.napOften", "main.napForGood"):
        crossing = ("runtime.goexit", caller, "runtime.cgocall", "runtime.asmcgocall", "usleep")
        assert time_under(stacks, *crossing) > 200 * MS
    goroutines = capture.sql(
        """SELECT DISTINCT goroutine FROM events JOIN calls ON calls.id = call
           WHERE calls.name = 'clock_nanosleep' AND goroutine"""
    )
    assert len(goroutines) == 2


@pytest.mark.parametrize("version", BOTH)
@pytest.mark.parametrize(
    "way, caller, switch",
    [("clock", "main.readClock", "time.now"), ("allocate", "main.allocate", "runtime.systemstack")],
)
def test_samples_cross_from_the_system_stack(spawn, record, version, way, caller, switch):
    process = spawn(program("busy", version, "stripped"), way).ready()
    capture = record("-p", process.pid, "-d", 0.8, "--frequency", 999).wait()
    # The first samples are taken before the runtime has been recognised.
    stacks = capture.folded("--kind", "cpu", "--since", 0.2)
    assert time_under(stacks, "runtime.goexit", caller, switch) > 0
    assert time_under(stacks, "runtime.goexit", switch) >= 0.8 * time_under(stacks, switch)
    assert time_under(stacks, "[truncated]") <= 0.03 * sum(stacks.values())


@pytest.mark.parametrize("version", BOTH)
def test_goroutines_that_want_a_cpu_are_runnable(spawn, record, version):
    process = spawn(program("busy", version, "stripped"), "queue").ready()
    capture = record("-p", process.pid, "-d", 0.8).wait()
    runnable = [wait for wait in waits_in(capture, "spin") if wait["reason"] == "runnable"]
    # Of three that spin on one P, two wait at any time.
    assert sum(wait["weight_ns"] for wait in runnable) == pytest.approx(1.6 * SECOND, rel=0.25)
    first = capture.json()["findings"][0]
    assert (first["kind"], first["function"]) == ("runqueue", "main.spin")


@pytest.mark.parametrize("version", BOTH)
def test_waiting_for_the_collector_is_a_finding(spawn, record, version):
    process = spawn(program("busy", version, "stripped"), "collect").ready()
    findings = record("-p", process.pid, "-d", 0.8).wait().json()["findings"]
    assert ("gc", "main.collect") in {(found["kind"], found["function"]) for found in findings}


@pytest.mark.parametrize("version", BOTH)
def test_goroutines_that_change_as_they_are_read_give_no_wrong_stacks(spawn, record, version):
    process = spawn(program("busy", version, "stripped"), "churn").ready()
    stacks = record("-p", process.pid, "-d", 1).wait().folded("--kind", "goroutine")
    assert time_under(stacks, "main.descend") > SECOND
    for stack in stacks:
        assert stack[1] == "runtime.goexit", stack
        if "main.descend" in stack:
            assert stack[2:4] == ("main.churn.func1", "main.descend"), stack


@pytest.mark.parametrize("spoiled", ["list", "pointers", "goroutines", "stacks"])
def test_garbage_in_memory_is_counted_as_lost(spawn, record, spoiled):
    process = spawn(program("waits"), 200).ready()
    wait_until_parked(process.pid)
    os.kill(process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    allgs = int(re.search(r"(\w+) B runtime.allgs\n", output_of(["nm", program("waits")]))[1], 16)
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:

        def words(address, count):
            return struct.unpack(f"{count}Q", os.pread(memory.fileno(), 8 * count, address))

        array, length = words(allgs, 2)
        goroutines = words(array, length)
        ranges = {
            "list": [(allgs, 24)],
            "pointers": [(array, 8 * length)],
            "goroutines": [(g, 200) for g in goroutines],
            "stacks": [(words(g + 8, 1)[0] - 1024, 1024) for g in goroutines],
        }
        chance = random.Random(1)
        for address, size in ranges[spoiled]:
            os.pwrite(memory.fileno(), chance.randbytes(size), address)
    capture = record("-p", process.pid, "-d", 0.3).wait()
    assert capture.json()["lost"]["events"] > 0
    assert not waits_in(capture, "idleWorker")


def test_many_goroutines_are_sampled_less_often_with_a_note(spawn, record):
    process = spawn(program("waits", NEWEST_GO, "stripped"), 20000).ready()
    wait_until_parked(process.pid)
    capture = record("-p", process.pid, "-d", 2).wait()
    assert re.search(r"goroutines of waits .* were (never )?sampled", capture.report())
    assert len(waits_in(capture, "idleWorker")) > 2000
    findings = capture.json()["findings"]
    assert findings[0]["function"] == "main.takeStock"
    assert "main.idleWorker" not in {found["function"] for found in findings}


def test_a_program_that_starts_and_ends_within_the_recording(record):
    recording = record("--", "sh", "-c", f"sleep 0.1; exec {program('waits')}").ready()
    time.sleep(0.5)
    capture = recording.wait()
    assert capture.sql("SELECT 1 FROM processes WHERE runtime = ?", f"go{DEBIAN_GO}")
    waits = waits_in(capture, "awaitMutex")
    assert len({wait["goroutine"] for wait in waits}) == 3
    assert sum(wait["weight_ns"] for wait in waits) < 3 * (capture.json()["window_ns"] - 90 * MS)


def test_an_unknown_layout_gets_a_note_and_no_goroutines(spawn, record, tmp_path):
    changed = tmp_path / "changed"
    shutil.copy(program("waits", style="stripped"), changed)
    changed.write_bytes(changed.read_bytes().replace(b"\x0catomicstatus", b"\x0catomicstatuz"))
    capture = record("-p", spawn(changed).ready().pid, "-d", 0.3).wait()
    assert "goroutines of changed (go1.19) are not shown" in capture.report()
    assert not goroutine_waits(capture)
    assert time_under(capture.folded(), "main.main") > 0
