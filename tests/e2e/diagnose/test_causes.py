"""Waits that look like another kind: kernel locks, io_uring, frozen cgroups, shared file locks."""

import fcntl
import re
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import procfs
import pytest
from cgroups import hierarchies
from faults import alarming
from harness import MS, SECOND, workload
from pytest import approx
from synthetic import RUNNABLE, Synthetic

pytestmark = pytest.mark.patient

# Some kernels run no hook when certain tasks give up a CPU, and sys_exit then has no kernel stack
# for the next thread's wait. A thread that never queues seldom follows such a task.
NEVER_QUEUED = ("chrt", "--fifo", 1)

both_hooks = pytest.mark.parametrize(
    "hook", [(), ("--resume-hook", "sys_exit")], ids=["best", "sys_exit"]
)


@pytest.fixture
def disk():
    """A folder on a disk: /tmp may be in memory, where there is nothing to wait for."""
    with tempfile.TemporaryDirectory(prefix="wallprof-", dir="/var/tmp") as folder:
        yield Path(folder).resolve()


def of_kind(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


@both_hooks
@pytest.mark.parametrize("ends", [False, True], ids=["open", "ended"])
def test_inode_lock_is_not_the_disk(disk, spawn, record, hook, ends):
    """The folder comes first, to go last: removing the file takes the same lock."""
    program = spawn(*NEVER_QUEUED, workload("inode_lock"), cwd=disk)
    waiter = program.figures()["waiter"]
    program.ready()
    recording = record("-p", program.pid, *hook, *(() if ends else ("-d", 0.2)))
    if ends:
        program.go()
        program.ready()
    report = (recording.stop() if ends else recording.wait()).json("--thread", waiter)
    [lock] = of_kind(report, "lock")
    assert lock["resource"] == f"inode lock of {disk}/journal"
    assert (lock["operation"], lock["function"]) == ("kernel lock", "append")
    assert lock["max_ns"] >= 20 * MS


@pytest.fixture
def uring(disk, cgroup, spawn, record):
    """Returns the capture, how long the workload was blocked for its file, and its pid."""

    def run(options, hook):
        program = spawn(*NEVER_QUEUED, workload("uring_waits"), *options.split(), cwd=disk).ready()
        group = cgroup(controller="io")
        group.limit_disk(disk, operations=100)
        group.add(program.pid)
        before = procfs.wait_until_asleep(program.pid)[program.pid]
        recording = record("-p", program.pid, "--threshold", "10us", *hook)
        program.go()
        figures = program.figures()
        spent = procfs.wait_until_asleep(program.pid)[program.pid] - before
        capture = recording.stop()
        # The kernel's count of queueing leaves out the time that a wake-up takes to reach another
        # CPU, which a hypervisor can make long. The workload takes that time for blocked.
        [(runnable_ns,)] = capture.sql("SELECT runnable_ns FROM threads WHERE tid = ?", program.pid)
        late_ns = max(0, runnable_ns - spent.runnable_ns)
        return capture, figures.get("blocked_ns", 0) - late_ns, program.pid

    return run


@both_hooks
@pytest.mark.parametrize(
    "options",
    ["read", "read registered", "read sqpoll", "read busy_ring", "fsync", "fsync busy_ring"],
)
def test_io_uring_wait_for_a_file_is_the_disk(uring, disk, hook, options):
    capture, blocked_ns, pid = uring(options, hook)
    [finding] = [
        finding
        for finding in of_kind(capture.json("--thread", pid), "disk")
        if finding["function"] == "complete"
    ]
    assert (finding["operation"], finding["resource"]) == (options.split()[0], f"{disk}/table")
    assert not finding["idle"] and not finding["maybe_idle"]
    assert finding["ns"] == approx(blocked_ns, rel=0.1) and blocked_ns > 40 * MS


@both_hooks
def test_io_uring_threads_are_accounted_from_their_start(uring, disk, hook):
    capture, blocked_ns, _ = uring("fsync sqpoll", hook)
    report = capture.json()
    names = {thread["comm"].rpartition("-")[0] for thread in report["threads"]}
    assert {"iou-wrk", "iou-sqp"} <= names
    assert not capture.sql(
        "SELECT * FROM events JOIN threads t ON t.id = thread"
        " WHERE t.comm LIKE 'iou-%' AND (user_stack OR call)"
    )
    [sync] = of_kind(capture.json("--thread", "iou-wrk-*"), "disk")
    assert (sync["operation"], sync["resource"]) == ("fsync", f"{disk}/table")
    own = capture.json("--thread", "iou-*")
    assert {other["kind"] for other in own["findings"]} <= {"disk", "cpu", "runqueue", "lock"}
    # While the program waited, they were syncing, running or queued for a CPU.
    awake_ns = sum(thread["running_ns"] + thread["runnable_ns"] for thread in own["threads"])
    assert sync["ns"] + awake_ns >= 0.9 * blocked_ns


@both_hooks
def test_io_uring_loop_that_waits_on_a_socket_is_idle(uring, hook):
    capture, _, pid = uring("serve", hook)
    report = capture.json("--thread", pid, "--idle")
    assert not of_kind(report, "disk") and not alarming(report)
    [loop] = of_kind(report, "poll")
    assert loop["idle"] and loop["resource"] == "[io_uring]"


@contextmanager
def frozen(group):
    if group.version == 1:
        control, state, words = "freezer.state", "freezer.state", ("FROZEN", "FROZEN", "THAWED")
    else:
        control, state, words = "cgroup.freeze", "cgroup.events", ("1", "frozen 1", "0")
    (group.path / control).write_text(words[0])
    try:
        procfs.wait_until(lambda: words[1] in (group.path / state).read_text())
        yield
    finally:
        (group.path / control).write_text(words[2])


def freezers():
    """Version 2 needs no controller to freeze."""
    return sorted({version for version, _, has in hierarchies("freezer") if has or version == 2})


ECHO = "import sys\nprint('ready', flush=True)\nfor _ in sys.stdin: print('ready', flush=True)"


@both_hooks
@pytest.mark.parametrize("version", freezers())
@pytest.mark.parametrize("thawed", [False, True], ids=["open", "thawed"])
def test_frozen_thread_is_not_idle(spawn, record, cgroup, hook, version, thawed):
    program = spawn(*NEVER_QUEUED, sys.executable, "-c", ECHO).ready()
    group = cgroup(version=version, controller="freezer")
    group.add(program.pid)
    with frozen(group):
        recording = record("-p", program.pid, *hook, *(() if thawed else ("-d", 0.2)))
        program.go()
        time.sleep(0.05)
        capture = None if thawed else recording.wait()
    program.ready()
    [finding] = of_kind((capture or recording.stop()).json(), "frozen")
    assert finding["resource"] == f"cgroup {group.name}"
    assert finding["ns"] >= 50 * MS and not finding["idle"] and "thaw" in finding["advice"]


def test_one_file_lock_is_one_finding_whatever_the_programs(spawn, record, tmp_path):
    programs = []
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in ("backup", "rotate", "report"):
            renamed = shutil.copy("/usr/bin/flock", tmp_path / name)
            programs.append(spawn(renamed, lock.name, "true"))
            procfs.wait_until_asleep(programs[-1].pid)
        pids = ",".join(str(program.pid) for program in programs)
        [finding] = of_kind(record("-p", pids, "-d", 0.2).wait().json(), "lock")
    assert (finding["resource"], finding["threads"]) == (lock.name, 3)


def test_bars_leave_out_no_crowd_whose_waits_make_a_finding(tmp_path):
    made = Synthetic(tmp_path / "crowd.wallprof")
    made.run(made.thread("main"), 1, "main")
    made.park(made.thread("parked"))
    for _ in range(100):
        worker = made.thread("worker")
        made.wait(worker, 300 * MS, "serve", state=RUNNABLE)
        made.wait(worker, 9700 * MS, "serve;libc.so.6`epoll_wait", call="epoll_wait")
    capture = made.finish()
    assert of_kind(capture.json(), "runqueue")[0]["ns"] == 30 * SECOND
    assert "102 threads (1 idle throughout" in capture.report()
    assert re.search(r"runnable +75\.0% +30(\.0+)? s", capture.report())
