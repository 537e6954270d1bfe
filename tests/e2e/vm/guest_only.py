"""Tests that change the whole machine, and so run only in a guest."""

from contextlib import contextmanager
from pathlib import Path

import procfs
import pytest
from harness import MS, time_under, wallprof, workload
from recorder_checks import info, ledgers_by_name, run_through

pytestmark = pytest.mark.skipif(not procfs.EMULATED, reason="only a guest may be changed")


@contextmanager
def setting(path, value):
    before = Path(path).read_text()
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(before)


def cpu_online(number, online):
    return setting(f"/sys/devices/system/cpu/cpu{number}/online", int(online))


def test_cpu_beyond_a_gap_in_the_numbers_is_recorded(spawn, record):
    with cpu_online(2, True), cpu_online(1, False):
        assert Path("/sys/devices/system/cpu/online").read_text() == "0,2\n"
        target = spawn("taskset", "--cpu-list", 2, workload("every_state")).ready()
        _, capture = run_through(target, record("-p", target.pid, "--no-follow"))

    assert info(capture)["cpu_count"] == 2
    assert [row[0] for row in capture.sql("SELECT DISTINCT cpu FROM events WHERE state = 0")] == [2]
    assert time_under(capture.folded("--kind", "cpu"), "spin", "play") > 0
    assert ledgers_by_name(capture)["alternate"]["blocked_ns"] >= 0.5 * 40 * 7 * MS


def test_kptr_restrict_costs_only_the_kernels_names(spawn, record):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    with setting("/proc/sys/kernel/kptr_restrict", 2):
        recording = record("-p", target.pid)
        truth, capture = run_through(target, recording)

    assert 150 * MS <= time_under(capture.folded("--kind", "offcpu"), "nap") <= truth["slept_ns"]
    assert "kptr_restrict" in recording.messages + capture.report()


def test_perf_event_paranoid_is_named_when_it_refuses_the_capabilities(spawn):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    without_admin = ("setpriv", "--bounding-set=-sys_admin")
    with setting("/proc/sys/kernel/perf_event_paranoid", 3):
        said = wallprof("profile", "-p", target.pid, 1, prefix=without_admin, status=1).stderr

    assert "kernel.perf_event_paranoid is above 2; hint: set that sysctl to 2" in said


def test_kernel_without_the_newest_hook_gets_the_kprobe(spawn, record):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    _, capture = run_through(target, record("-p", target.pid))

    assert "kprobe" in info(capture)["resume_hook"]
    stacks = capture.folded("--kind", "offcpu")
    assert time_under(stacks, "nap", "do_nanosleep", "schedule") >= 150 * MS
    assert not [frame for stack in stacks for frame in stack if "bpf" in frame or "kprobe" in frame]
    assert "kprobe" in wallprof("doctor").stdout
