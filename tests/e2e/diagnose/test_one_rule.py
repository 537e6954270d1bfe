"""A wait is as harmful as the time that work loses behind it, whatever anything is called."""

import os
import re
import shutil
import subprocess

import pytest
from faults import WINDOW, alarming, gist, plant
from harness import MS, workload
from pytest import approx
from servers import output_of
from synthetic import RUNNABLE, Synthetic


@pytest.fixture(scope="module")
def disguises(tmp_path_factory):
    """The workload as it is, with every function named as if idle or as if busy, and stripped."""
    folder, plain = tmp_path_factory.mktemp("disguises"), workload("wait_faults")
    functions = set(re.findall(r" [tT] (\w+)$", output_of(["nm", plain]), re.MULTILINE))
    for word in ("heartbeat_wait_for_task", "retry_wait_for_result"):
        renames = [f"--redefine-sym={name}={word}_{i}" for i, name in enumerate(functions)
                   if not name.startswith("_")]
        output_of(["objcopy", "--strip-debug", *renames, plain, folder / word])
    output_of(["strip", "-o", folder / "stripped", plain])
    return [plain, *sorted(folder.iterdir())]


@pytest.mark.parametrize(
    "fault, expected",
    [
        ("slow_helper", ["condition", "sleep"]),
        ("stuck_pool", ["condition", "network"]),
        ("idle_subscribers", []),
    ],
)
def test_names_and_symbols_change_no_rank_or_severity(disguises, spawn, record, fault, expected):
    processes = [spawn(program, fault).ready() for program in disguises]
    for process in processes:
        process.figures()
    recordings = [record("-p", process.pid, "-d", 0.5) for process in processes]
    for program, recording in zip(disguises, recordings, strict=True):
        report = recording.wait().json()
        assert [finding["kind"] for finding in alarming(report)] == expected, program


def test_preset_with_word_lists_still_loads_and_they_decide_nothing(tmp_path):
    made = Synthetic(tmp_path / "nap.wallprof")
    made.wait(made.thread("main"), 300 * MS, "main;fetch", call="fsync")
    capture = made.finish()
    (tmp_path / "old.preset").write_text("idle-word fetch\nbusy-word a\ntimer-word b\n")
    with_words = capture.json("--preset", tmp_path / "old.preset")
    assert with_words["findings"] == capture.json()["findings"]


def test_chain_keeps_each_thing_that_the_holder_does_with_its_share(spawn, record):
    process = plant(spawn, "lock", "holder_asleep_and_computing")
    capture = record("-p", process.pid, "-d", WINDOW).wait()
    lock = capture.json()["findings"][0]
    shares = {gist(branch)[::2]: branch["share"] for branch in lock["branches"]}
    assert shares["sleep", "tape_seek"] == approx(2 / 3, abs=0.15)
    assert shares["cpu", "recompute"] == approx(1 / 3, abs=0.15)
    assert re.search(r"also, for \d+%: reprice .* running in ", capture.report())


def test_run_queue_time_is_shared_among_all_that_ran(spawn, record, tmp_path):
    cpu = str(max(os.sched_getaffinity(0)))
    pids = []
    for name, niceness in (("victim", -5), ("large", -20), ("small", -15)):
        program = shutil.copy("/usr/bin/yes", tmp_path / name)
        command = ["nice", "-n", niceness, "taskset", "-c", cpu, program]
        pids.append(spawn(*command, stdout=subprocess.DEVNULL).pid)
    report = record("-p", ",".join(map(str, pids)), "-d", 1).wait()
    ran = {thread["comm"]: thread["running_ns"] for thread in report.json()["threads"]}
    queue = report.json("--thread", "victim")["findings"][0]
    shares = {branch["comm"]: branch["share"] for branch in queue["branches"]}
    assert queue["kind"] == "runqueue"
    # A hundred samples are shared out.
    for name in ("small", "large"):
        assert shares[name] == approx(ran[name] / queue["ns"], abs=0.2)


def bars(capture):
    return re.findall(r"^  \w+ +[\d.]+% .*[█▏▎▍▌▋▊▉]$", capture.report(), re.MULTILINE)


def test_idle_threads_leave_the_bars_as_they_are(tmp_path):
    def made_with(idle_count):
        made = Synthetic(tmp_path / f"{idle_count}.wallprof")
        worker = made.thread("worker")
        made.wait(worker, 4000 * MS, "serve", call="fsync")
        made.wait(worker, 1000 * MS, "serve", state=RUNNABLE)
        made.wait(worker, 5000 * MS, "serve;libc.so.6`epoll_wait", call="epoll_wait")
        for _ in range(idle_count):
            made.park(made.thread("spare"))
        return made.finish()

    assert bars(made_with(0)) == bars(made_with(50))
    assert "80.0%" in bars(made_with(0))[-1]


def test_many_tiny_waits_for_a_cpu_are_healthy(tmp_path):
    made = Synthetic(tmp_path / "busy.wallprof")
    worker = made.thread("worker")
    for _ in range(20000):
        made.wait(worker, 35_000, "serve", state=RUNNABLE)
    capture = made.finish()
    assert capture.json()["healthy"] and "healthy" in capture.report()
    assert "add CPUs" not in capture.report()
