"""What the tests of the recorder ask of every capture and every error, and how they set it up."""

import os
import re
import shutil
import signal
import sqlite3
from contextlib import suppress
from pathlib import Path

import procfs
from harness import MS, Capture
from pytest import approx

BLOCKED = 3
CLIPPED_START, CLIPPED_END = 1, 2
TARGET = 0
STATES = ("running_ns", "runnable_ns", "throttled_ns", "blocked_ns")
BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"

# Runs a command as the first process of a new PID namespace.
IN_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")


def ledgers(capture):
    """The report's threads, after checking the invariant: their states sum to their time."""
    report = capture.json()
    assert report["threads"]
    for thread in report["threads"]:
        total = sum(thread[state] for state in STATES)
        assert abs(total - thread["wall_ns"]) <= 0.005 * thread["wall_ns"], thread
        assert thread["wall_ns"] <= report["window_ns"], thread
    return report["threads"]


def ledgers_by_name(capture):
    return {thread["comm"]: thread for thread in ledgers(capture)}


def info(capture):
    return capture.sql("SELECT * FROM infos")[0]


def committed(path, column):
    """Of a capture that is being written."""
    with suppress(sqlite3.DatabaseError, IndexError):
        return path.exists() and info(Capture(path))[column]
    return None


def target_names(capture):
    rows = capture.sql("SELECT comm FROM threads WHERE role = ?", TARGET)
    return {row["comm"] for row in rows}


def long_waits(capture, comm, at_least_ns=100 * MS):
    return capture.sql(
        "SELECT events.* FROM events JOIN threads ON threads.id = thread"
        " WHERE comm = ? AND state = ? AND duration_ns >= ? ORDER BY duration_ns DESC",
        *(comm, BLOCKED, at_least_ns),
    )


def about_wait(own_ns, stolen_ns):
    """
    Within 3% of a workload's figure for a wait, which also holds the time that a hypervisor took
    to run the CPU that the wake-up went to.
    """
    late_ns = min(stolen_ns, own_ns / 4)
    return approx(own_ns - late_ns / 2, abs=0.03 * own_ns + late_ns / 2)


def run_through(process, recording):
    """Lets a workload do its work. Returns its figures and the capture."""
    process.go()
    figures = process.figures()
    return figures, recording.stop()


def beside(namespace):
    """The prefix that runs a command where a process started IN_PID_NAMESPACE runs."""
    (first,) = procfs.children(namespace.pid)
    return ("nsenter", "--target", first, "--pid", "--mount")


def stop_inside(recording):
    """Recording.stop(), for a recorder that is the child of its prefix."""
    (recorder,) = procfs.children(recording.pid)
    os.kill(recorder, signal.SIGINT)
    return recording.wait()


def bpf_objects(pid):
    """("prog", "link" or "map", id) for each that the process holds."""
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            found.update(re.findall(r"(?m)^(prog|link|map)_id:\s+(\d+)", path.read_text()))
    return found


def error_line(result, *words):
    """Checks that a run failed with one line that holds these words, and printed no result."""
    lines = [line for line in result.stderr.splitlines() if "wallprof: recording " not in line]
    assert result.returncode > 0, result
    assert len(lines) == 1 and lines[0].startswith("wallprof: "), result.stderr
    assert not result.stdout
    for word in words:
        assert str(word) in lines[0]
    return lines[0]
