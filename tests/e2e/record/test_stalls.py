"""While the recorder waits for symbols, the rings are drained all the same."""

import ctypes
import os
import re
import select
import socket
import subprocess
from contextlib import contextmanager

import procfs
import pytest
from harness import MS, TIMEOUT, workload

pytestmark = pytest.mark.patient

# From <linux/fanotify.h>.
FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_ACCESS_PERM = 0x1, 0x4, 0x1, 0x20000

# A nap sends 2.5 to 9 KiB: its wait, its waker, and perhaps a wait for a CPU.
BATCHES, THREADS, NAPS = 12, 20, 10
ALL_NAPS = BATCHES * THREADS * NAPS


@contextmanager
def silent_debuginfod(tmp_path):
    """Yields the settings, and a descriptor that is readable once the recorder is stuck."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "DEBUGINFOD_MAXTIME": "600",
            "DEBUGINFOD_TIMEOUT": "600",
            "no_proxy": "127.0.0.1",
        }
        yield settings, server.fileno()


@contextmanager
def stalled_file(tmp_path):
    """Likewise. Reads of the shell's debug file wait for a permission that is never given."""
    notes = subprocess.check_output(["readelf", "--notes", "/bin/sh"], text=True)
    folder, name = re.search(r"Build ID: (\w\w)(\w+)", notes).groups()
    path = tmp_path / ".build-id" / folder / f"{name}.debug"
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(4096))
    libc = ctypes.CDLL(None, use_errno=True)
    group = libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_RDONLY)
    assert group >= 0, os.strerror(ctypes.get_errno())
    try:
        mask = ctypes.c_uint64(FAN_ACCESS_PERM)
        assert libc.fanotify_mark(group, FAN_MARK_ADD, mask, -1, bytes(path)) == 0
        yield {"WALLPROF_DEBUG_DIR": str(tmp_path), "DEBUGINFOD_URLS": ""}, group
    finally:
        os.close(group)


def await_draining(pid):
    """So the test holds if the whole recorder is kept from a CPU, which is another matter."""
    drainer = procfs.tid_named(pid, "wallprof-drain")

    def rounds():
        return int(procfs.status(drainer)["voluntary_ctxt_switches"])

    enough = rounds() + 2
    procfs.wait_until(lambda: rounds() >= enough)


def record_naps(record, stall, ring_size):
    """Returns the capture, and how many naps it has. All but the first batch fall in the stall."""
    naps = f"echo go | {workload('timed_naps')} {THREADS} {NAPS} 2 >/dev/null"
    script = f"while read line && [ $line = go ]; do {naps}; echo ready; done"
    flags = ("--ring-size", ring_size, "--max-rate", 1_000_000, "--stack-size", "2K")
    with stall as (settings, stuck):
        recording = record(*flags, "--", "/bin/sh", "-c", script, env={**os.environ, **settings})
        for _ in range(BATCHES):
            recording.go()
            recording.ready()
            assert select.select([stuck], [], [], TIMEOUT)[0]
            await_draining(recording.pid)
    print("end", file=recording.popen.stdin, flush=True)
    capture = recording.wait()
    [(kept,)] = capture.sql(
        "SELECT count(*) FROM events JOIN threads ON threads.id = thread"
        " JOIN calls ON calls.id = call WHERE comm = 'napper' AND state = 3"
        " AND name = 'clock_nanosleep'"
    )
    return capture, kept


@pytest.mark.parametrize("stall", [silent_debuginfod, stalled_file])
def test_no_event_is_lost_while_symbols_never_come(record, tmp_path, stall):
    capture, kept = record_naps(record, stall(tmp_path), ring_size="4M")

    report = capture.json()
    assert report["lost"]["events"] == 0 and report["threshold_ns"] == MS
    # A thread that is preempted on its way to sleep may never block.
    assert kept > 0.9 * ALL_NAPS
    assert all("nap" in stack for stack in capture.folded() if "do_nanosleep" in stack)


def test_past_the_backlog_events_are_lost_and_counted(record, tmp_path):
    capture, kept = record_naps(record, stalled_file(tmp_path), ring_size="256K")

    assert 0 < kept < 0.9 * ALL_NAPS
    assert kept + capture.json()["lost"]["events"] > 0.9 * ALL_NAPS
