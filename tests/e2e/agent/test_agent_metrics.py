"""The agent's /metrics: what it counts, under which labels, and within which bounds."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from agents import fetch
from faults import plant
from harness import ROOT, SECOND, WALLPROF, workload
from procfs import stolen_ns
from recorder_checks import about_wait
from toolchains import DEBIAN_GO, go_build

LOAD = workload("agent_load")


def promtool_check(metrics):
    command = ("promtool", "check", "metrics")
    result = subprocess.run(command, input=metrics.text, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_counters_match_a_known_workload_and_a_cut_wait_counts_once(spawn, agent):
    process = spawn(LOAD, "known", 5).ready()
    running = agent("-p", process.pid)
    stolen_before_ns = stolen_ns()
    process.go()
    own = process.figures()
    stolen = stolen_ns() - stolen_before_ns
    metrics = running.settled()

    def counted_ns(name, **labels):
        return metrics.total(name, comm="known", **labels) * SECOND

    def lock_waits_over(le):
        within = metrics.total("offcpu_duration_seconds_bucket", reason="lock", le=le)
        return metrics.total("offcpu_duration_seconds_count", reason="lock") - within

    assert counted_ns("process_oncpu_seconds_total") == pytest.approx(own["running_ns"], rel=0.03)
    for name in ("process_offcpu_seconds_total", "offcpu_duration_seconds_sum"):
        assert counted_ns(name, reason="lock") == about_wait(own["lock_ns"], stolen)
    assert (lock_waits_over("0.03"), lock_waits_over("1")) == (6, 1)


def test_parked_threads_are_idle_and_the_states_add_up_to_the_recorded_time(spawn, agent):
    process = plant(spawn, "lock", "idle_condition")
    running = agent("-p", process.pid)
    threads = len(os.listdir(f"/proc/{process.pid}/task"))
    metrics = running.metrics_when(lambda m: m.total("wallprof_recorded_seconds_total") > 1)
    recorded = metrics.total("wallprof_recorded_seconds_total")

    assert metrics.values_of("reason") == {"idle"}
    # The series may be one interval ahead of the total.
    assert recorded * 0.99 < metrics.total("process_offcpu_seconds_total") / threads
    later = running.settled().total("wallprof_recorded_seconds_total")
    assert metrics.total("process_offcpu_seconds_total") / threads < later * 1.01


@pytest.mark.timeout(600)  # a first build compiles Go's library
def test_goroutines_that_wait_for_locks_are_counted_in_every_interval(spawn, agent):
    program = go_build(ROOT / "tests/workloads/go/waits.go", DEBIAN_GO, "plain")
    running = agent("-p", spawn(program).ready().pid)
    metrics = running.metrics_when(lambda m: m.total("wallprof_recorded_seconds_total") > 1)
    waited = metrics.total("process_goroutine_wait_seconds_total", reason="lock")

    # Six wait for ever; the series may be one interval ahead of the total.
    assert 5 < waited / metrics.total("wallprof_recorded_seconds_total")
    assert waited / running.settled().total("wallprof_recorded_seconds_total") < 6.1
    assert metrics.total("process_goroutine_wait_seconds_total", reason="idle") > 0
    assert metrics.total("process_offcpu_seconds_total", reason="lock") < 0.1


def test_a_throttled_pod_is_labelled_by_its_names_and_never_by_pid(spawn, agent, cgroup, tmp_path):
    uid, container = "01234567-89ab-cdef-0123-456789abcdef", "fedcba9876543210" * 4
    (tmp_path / f"shop_web-7d4b9_{uid}").mkdir()

    def container_under(top):
        unit = cgroup(parent=top, name="kubelet.service")
        pod = cgroup(parent=unit, name=f"kubepods-pod{uid.replace('-', '_')}.slice")
        return cgroup(parent=pod, name=f"cri-containerd-{container}.scope")

    group = container_under(cgroup())
    group.set_quota(5_000, 50_000)
    process = spawn(LOAD, "compute", preexec_fn=group.enter).ready()
    # On a host with both versions, systemd gives a container the same path in each.
    if group.version == 1 and Path("/proc/self/cgroup").read_text().split()[-1] != "0::/":
        container_under(cgroup(version=2)).add(process.pid)
    running = agent("-p", process.pid, "--pod-logs", tmp_path)
    metrics = running.metrics_when(lambda m: m.total("process_throttled_seconds_total") > 0.3)

    [labels] = [labels for name, labels, _ in metrics.samples if "throttled" in name]
    assert labels == {
        "comm": "agent_load",
        "unit": "kubelet.service",
        "container": container[:12],
        "pod": "web-7d4b9",
        "namespace": "shop",
    }


@pytest.mark.parametrize("qos", ["burstable", "besteffort"])
def test_pods_are_named_from_within_a_cgroup_namespace(spawn, agent, cgroup, tmp_path, qos):
    """The kubelet's cgroupfs layout, with the agent in a burstable pod of its own."""
    uid, container = "01234567-89ab-cdef-0123-456789abcdef", "fedcba9876543210" * 4
    (tmp_path / f"shop_web_{uid}").mkdir()
    top = cgroup(parent=cgroup(version=2), name="kubepods")
    classes = {name: cgroup(parent=top, name=name) for name in {"burstable", qos}}
    own = cgroup(parent=cgroup(parent=classes["burstable"], name=f"pod{'0' * 32}"), name="1" * 64)
    other = cgroup(parent=cgroup(parent=classes[qos], name=f"pod{uid}"), name=container)
    process = spawn(LOAD, "compute", preexec_fn=other.enter).ready()
    inside = ("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec unshare --cgroup "$@"', own.path)
    metrics = agent("-p", process.pid, "--pod-logs", tmp_path, prefix=inside).settled()

    labels = {"pod": "web", "namespace": "shop", "container": container[:12]}
    assert metrics.total("process_oncpu_seconds_total", **labels) > 0


def test_promtool_accepts_the_metrics_of_a_process_with_a_hostile_name(spawn, agent):
    script = r"""
import time
open("/proc/self/comm", "wb").write(b'a"} 1\n\\\x1b\xff')
print("ready", flush=True)
while True:
    time.sleep(0.01)
"""
    running = agent("-p", spawn(sys.executable, "-c", script).ready().pid)
    metrics = running.metrics_when(lambda m: m.total("offcpu_duration_seconds_count"))

    promtool_check(metrics)
    assert metrics.values_of("comm") == {r"a\"} 1\\x0a\\\\x1b\\xff"}
    assert [labels for name, labels, _ in metrics.samples if "process_cpu" in name] == [{}]


def test_ten_thousand_processes_and_stalled_readers_leave_it_bounded(spawn, agent):
    running = agent("--max-services", 50, isolated=True)
    burst = spawn(*running.inside, LOAD, "burst", 100).ready()

    def after_burst(sockets):
        for _ in range(80):
            reader = sockets.enter_context(socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            reader.connect(running.address)
            reader.sendall(running.raw_request("/metrics"))
        for _ in range(25):
            burst.go()
            burst.figures()
        return running.settled()

    with ExitStack() as sockets:
        first, _, _, last = (after_burst(sockets) for _ in range(4))
        assert fetch(f"{running.url}/healthz") == (200, b"ok\n")

    def growth(name):
        return last.total(name) - first.total(name)

    promtool_check(last)
    assert len(last.values_of("comm")) == 51
    assert last.total("process_switches_total") >= 10_000
    assert last.total("process_oncpu_seconds_total", overflow="true") > 0
    assert last.total("wallprof_evicted_connections_total") >= 4 * 80 - 64
    assert growth("process_open_fds") <= 8
    if not WALLPROF.endswith("-asan"):  # which holds freed memory back
        assert growth("process_resident_memory_bytes") < 16 << 20
