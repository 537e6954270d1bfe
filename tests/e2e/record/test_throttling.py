"""A CPU quota is a cause of its own. These also run on older kernels, with cgroup v2."""

import os
import time
from pathlib import Path

import procfs
import pytest
from bcc import CPUS, asleep
from faults import gist, plant
from harness import MS, workload
from procfs import wait_until
from recorder_checks import ledgers, ledgers_by_name


def outrank_bystanders(group):
    """On a busy machine the spinner would queue for much of the time that it is to be throttled."""
    group.enable_controller()
    group.favour()
    return group


def throttled_finding(record, process, group):
    before_ns = group.throttled_ns()
    report = record("-p", process.pid, "-d", 2).wait().json()
    kernels_ns = group.throttled_ns() - before_ns
    [spinner] = [thread for thread in report["threads"] if thread["comm"] == "cruncher"]
    finding = report["findings"][0]

    assert spinner["running_ns"] < 0.3 * spinner["wall_ns"]
    assert 0.65 * spinner["wall_ns"] < spinner["throttled_ns"] <= 1.1 * kernels_ns
    assert finding["ns"] == pytest.approx(spinner["throttled_ns"], rel=0.05)
    assert "quota" in finding["advice"]
    return gist(finding)


def test_spinner_under_a_quota_is_throttled_and_not_called_saturation(spawn, record, cgroup):
    group = outrank_bystanders(cgroup())
    group.set_quota(20_000)
    process = plant(spawn, "wait", "one_spinner", preexec_fn=group.enter)
    quota = f"cgroup {group.name}, quota 20 ms per 100 ms (20% of a CPU)"
    assert throttled_finding(record, process, group) == ("throttled", quota, "crunch")


def test_quota_of_an_ancestor_names_it_and_its_container(spawn, record, cgroup):
    container = "0123456789abcdef" * 4
    group = cgroup(parent=outrank_bystanders(cgroup()), name=f"docker-{container}.scope")
    group.set_quota(20_000)
    inner = cgroup(parent=group)
    process = plant(spawn, "wait", "one_spinner", preexec_fn=inner.enter)
    kind, resource, _ = throttled_finding(record, process, group)
    assert kind == "throttled"
    assert resource.startswith(f"cgroup {group.name} of container ")
    assert container[:12] in resource.split(" of container ")[1]


def stands_still(tid):
    schedstat = Path(f"/proc/{tid}/schedstat")
    before = schedstat.read_text()
    time.sleep(0.02)
    return schedstat.read_text() == before


def test_thread_woken_onto_a_throttled_cpu_is_throttled(spawn, record, cgroup):
    group = outrank_bystanders(cgroup())
    target = spawn(workload("woken_elsewhere"), CPUS[0], CPUS[-1], preexec_fn=group.enter).ready()
    asleep(target)
    group.set_quota(20_000, 250_000)
    recording = record("-p", target.pid)
    late_ns = 0
    for _ in range(4):
        # The spinner's time stands still once its CPU's queue is throttled.
        wait_until(lambda: stands_still(procfs.tid_named(target.pid, "spinner")), "throttling")
        os.sched_setaffinity(target.pid, {CPUS[-1]})
        sent_ns = time.monotonic_ns()
        target.go()
        late_ns += target.figures()["woke_ns"] - sent_ns
        asleep(target.ready())
    sleeper = ledgers_by_name(recording.stop())["woken_elsewhere"]

    assert late_ns > 200 * MS
    assert sleeper["throttled_ns"] > 0.9 * late_ns
    # It also waits on its way back to the first CPU, which `late_ns` leaves out.
    assert sleeper["runnable_ns"] < 0.1 * sleeper["throttled_ns"]


def test_threads_that_move_between_cpus_without_a_quota_are_never_throttled(spawn, record, cgroup):
    target = spawn(workload("rival_spinners"), preexec_fn=cgroup().enter).ready()
    recording = record("-p", target.pid)
    for turn in range(40):
        for tid in procfs.tids(target.pid):
            os.sched_setaffinity(tid, {CPUS[turn % len(CPUS)]})
        time.sleep(0.005)
    threads = ledgers(recording.stop())

    assert sum(thread["runnable_ns"] for thread in threads) > 100 * MS
    assert not any(thread["throttled_ns"] for thread in threads)
