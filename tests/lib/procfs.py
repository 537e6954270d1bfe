"""What the kernel itself says of a process: the tests' second opinion."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

EMULATED = "WALLPROF_TEST_GUEST" in os.environ
# A guest's CPUs share one of the host's, so each look holds up the program that is waited for.
POLL_SECONDS = 0.1 if EMULATED else 0.005


class Counters(NamedTuple):
    running_ns: int
    runnable_ns: int
    switches: int

    def __sub__(self, earlier):
        return Counters(*(now - then for now, then in zip(self, earlier)))


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def tids(pid):
    return sorted(int(tid) for tid in os.listdir(f"/proc/{pid}/task"))


def tid_named(pid, comm):
    (tid,) = (tid for tid in tids(pid) if status(tid)["Name"] == comm)
    return tid


def children(pid):
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if int(status(name)["PPid"]) == pid:
                found.append(int(name))
    return found


def thread_schedstat(pid, tid):
    return Counters(*map(int, Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()))


def schedstat(pid):
    """The scheduler's counters for each thread."""
    return {tid: thread_schedstat(pid, tid) for tid in tids(pid)}


def named(pid, prefix):
    with suppress(OSError):
        return status(pid)["Name"].startswith(prefix)
    return False


def stolen_ns():
    """Time that a hypervisor kept from us. A ledger has it as running, and schedstat does not."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 1_000_000_000 // os.sysconf("SC_CLK_TCK")


def most_stolen_since(earlier_ns):
    """The count goes in steps of 10 ms, and an emulator keeps none."""
    return stolen_ns() - earlier_ns + (50 if EMULATED else 10) * 1_000_000


def wait_until(condition, what="the condition holds", seconds=120):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting: {what}"
        time.sleep(POLL_SECONDS)
    return value


def wait_until_asleep(pid):
    """Returns schedstat(pid) once every thread sleeps and none has stirred between two looks."""

    def at_rest():
        before = schedstat(pid)
        # Unlike the state in `status`, this file says "running" until a thread is off its CPU.
        calls = [Path(f"/proc/{pid}/task/{tid}/syscall").read_text() for tid in before]
        asleep = all(status(tid)["State"].startswith("S") for tid in before)
        return asleep and "running\n" not in calls and schedstat(pid) == before and before

    return wait_until(at_rest, f"process {pid} is asleep")
