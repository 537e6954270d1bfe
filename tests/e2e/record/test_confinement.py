"""A refusal is given its true cause, and what needs no refused call still works."""

import errno
import json

import pytest
from bcc import perform
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS, time_under, wallprof, workload
from recorder_checks import error_line, run_through
from stacks import advice, blocked, run

pytestmark = pytest.mark.patient

CAUSE = "a seccomp filter refuses perf_event_open"
# The kernel then calls itself 2.6, as RHEL 9's calls itself 5.14 for all its backports.
OLD_NAME = ("setarch", "--uname-2.6")


def without(call, code=errno.EPERM):
    return (workload("deny_call"), call, code)


NO_PERF = without("perf_event_open")


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS], ids=errno.errorcode.get)
def test_waits_are_recorded_without_perf_events(spawn, record, code):
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    recording = record("-p", target.pid, prefix=without("perf_event_open", code))
    truth, capture = run_through(target, recording)

    assert 150 * MS <= time_under(blocked(capture), "nap") <= truth["slept_ns"]
    assert CAUSE in advice(capture) and "sudo" not in advice(capture)


def test_names_follow_fork_exec_and_new_libraries_without_perf_events(tmp_path):
    script = "import time; time.sleep(0.3); import ctypes; ctypes.CDLL(None).usleep(500000)"
    command = ("sh", "-c", '/usr/bin/python3 -c "$0"; true', script)
    stacks = blocked(run(tmp_path, *command, prefix=NO_PERF))

    assert time_under(stacks, "python3", "<module>", "ffi_call", "usleep") > 400 * MS


def test_doctor_and_the_tools_name_the_seccomp_filter(lab):
    work = lab.work("timed_naps", 1, 10, 20)
    doctor = wallprof("doctor", prefix=NO_PERF).stdout
    triage = wallprof("triage", "--json", "-d", 0.2, "--cgroup", lab.cgroup().path, prefix=NO_PERF)

    assert CAUSE in doctor and "ok      recording" in doctor
    missing = json.loads(triage.stdout)["missing"]
    assert any("stacks" in line for line in missing) and all(CAUSE in line for line in missing)
    error_line(wallprof("profile", "-p", work.pid, 1, prefix=NO_PERF, status=1), CAUSE)
    no_bpf = wallprof("-p", work.pid, "-d", 1, prefix=without("bpf"), status=1)
    error_line(no_bpf, "a seccomp filter refuses bpf")


def test_threadsnoop_lists_threads_without_perf_events(lab):
    work = lab.work("tool_events", "threads")
    tool = lab.tool("threadsnoop", "--json", "-p", work.pid, prefix=NO_PERF)
    perform(work)

    assert tool.stop().objects() and CAUSE in tool.err


def test_a_kernel_with_backports_is_not_called_too_old(lab):
    work = lab.work("timed_naps", 1, 10, 20)
    starved = (*OLD_NAME, *without("bpf", errno.ENOMEM))

    assert "5.15" not in wallprof("doctor", prefix=OLD_NAME).stdout
    said = error_line(wallprof("-p", work.pid, "-d", 1, prefix=starved, status=1), "memory")
    assert "5.15" not in said
