"""System calls by x86's 32-bit convention have their own numbers and registers."""

import platform

import pytest
from bcc import perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS, wallprof, workload
from recorder_checks import BLOCKED, run_through
from stacks import built, run

pytestmark = [
    pytest.mark.patient,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the workloads are x86's"),
]


def longest_call(capture, comm):
    return capture.sql(
        "SELECT calls.name, resource, duration_ns FROM events JOIN calls ON calls.id = call"
        " JOIN threads ON threads.id = thread WHERE comm = ? AND state = ? AND flags = 0"
        " AND tid = (SELECT min(tid) FROM threads WHERE comm = ?) ORDER BY duration_ns DESC",
        *(comm, BLOCKED, comm),
    )[0]


def test_tools_see_32_bit_calls_as_what_they_are(lab):
    work = lab.work("compat_calls")
    group = lab.cgroup()
    group.add(work.pid)
    commands = (["syscount", "-T", 99], ["filetop", 99], ["killsnoop"], ["execsnoop", "-x"])
    tools = [lab.tool(*command, "--json", "--cgroup", group.path) for command in commands]
    perform(work)
    calls, files, signals, execs = (tool.stop() for tool in tools)

    counts = {row["syscall"]: row["count"] for row in calls.only("rows")}
    assert (counts["getpid"], counts["getuid32"], counts["kill"]) == (101, 100, 1)
    assert not {"writev", "fremovexattr", "alarm"} & counts.keys()
    written = [(row["file"], row["written_bytes"]) for row in files.only("rows")]
    assert written == [("memfd:written", 10)]
    sent = [(row["target_pid"], row["signal"], row["result"]) for row in signals.objects()]
    assert sent == [(2**31 - 1, 10, -3)]
    assert [(row["args"], row["result"]) for row in execs.objects()] == [(["/missing", "word"], -2)]


def test_a_wait_in_int_0x80_has_its_call_and_its_file(spawn, record):
    target = spawn(workload("compat_calls")).ready()
    _, capture = run_through(target, record("-p", target.pid))
    call = longest_call(capture, "compat_calls")

    assert call["name"] == "read" and call["resource"]


def test_a_32_bit_programs_calls_are_named(tmp_path):
    call = longest_call(run(tmp_path, built("sleeper32")), "sleeper32")

    assert call["name"] == "nanosleep" and call["duration_ns"] > 10 * MS
    assert "\nnanosleep " in wallprof("syscount", "--exec", built("sleeper32")).stdout
