"""Whoever sends too many records is sampled more sparsely, and nobody else is."""

import pytest
from harness import MS, SECOND, Capture, workload
from procfs import schedstat, stolen_ns, wait_until
from recorder_checks import about_wait

pytestmark = pytest.mark.patient


def captures(folder):
    return [Capture(path) for path in sorted(folder.glob("*.wallprof"))]


def rows(folder, query):
    return [tuple(row) for capture in captures(folder) for row in capture.sql(query)]


def storm_is_steady(capture):
    """If its onset filled the rings, that raised every threshold for a moment."""
    report = capture.json()
    return report["threshold_ns"] > 100 * MS and report["common_threshold_ns"] == MS


def test_beside_200000_switches_a_second_a_quiet_service_keeps_its_lock_and_root_cause(
    spawn, agent, cgroup, tmp_path
):
    host = cgroup()
    near, apart = (spawn(workload("agent_load"), "quiet", 10).ready() for _ in range(2))
    noisy = spawn(workload("agent_load"), "relay", 200_000).ready()
    host.add(noisy.pid)
    host.add(near.pid)
    cgroup(parent=host).add(apart.pid)
    running = agent("--cgroup", host.path, "--dir", tmp_path)
    noisy.go()
    wait_until(lambda: any(map(storm_is_steady, captures(tmp_path)[-1:])))
    stolen_before_ns = stolen_ns()
    near.go()
    apart.go()
    lock_ns = {quiet.pid: quiet.figures()["lock_ns"] for quiet in (near, apart)}
    stolen = stolen_ns() - stolen_before_ns
    running.stop()

    for pid, truth_ns in lock_ns.items():
        findings = Capture(tmp_path).json("--thread", pid)["findings"]
        [lock] = [finding for finding in findings if finding["resource"] == "till_lock"]
        assert lock["ns"] == about_wait(truth_ns, stolen)
        assert (lock["chain"][-1]["kind"], lock["chain"][-1]["function"]) == ("sleep", "hold_till")
    last = captures(tmp_path)[-1]
    assert [raised["pid"] for raised in last.json()["raised"]] == [noisy.pid]
    assert "Every wait of 1.0 ms or more is recorded, except as below" in last.report()
    assert f"(pid {noisy.pid}) went over its share" in last.report()


def test_cpu_samples_are_under_the_budget_and_still_add_up(spawn, agent, tmp_path):
    target = spawn(workload("agent_load"), "compute").ready()
    running = agent("-p", target.pid, "--frequency", 2000, "--max-rate", 100, "--dir", tmp_path)
    stolen_before_ns = stolen_ns()
    enough_ns = schedstat(target.pid)[target.pid].running_ns + SECOND // 2
    wait_until(lambda: rows(tmp_path, "SELECT 1 FROM events WHERE state = 0 AND weight_ns > 1e6"))
    wait_until(lambda: schedstat(target.pid)[target.pid].running_ns > enough_ns)
    running.stop()

    report = Capture(tmp_path).json()
    weights = [ns for ns, in rows(tmp_path, "SELECT weight_ns FROM events WHERE state = 0")]
    running_ns, stolen = report["threads"][0]["running_ns"], stolen_ns() - stolen_before_ns
    assert max(weights) <= report["raised"][0]["cpu_period_ns"]
    assert 0.7 * running_ns - stolen < sum(weights) < 1.3 * running_ns


def test_short_lived_processes_are_held_together_and_the_capture_says_so(spawn, agent, tmp_path):
    naps = f"echo go | {workload('timed_naps')} 8 3 2"
    target = spawn("sh", "-c", f"echo ready; while :; do {naps} >/dev/null; done").ready()
    running = agent("-p", target.pid, "--max-rate", 50, "--dir", tmp_path)
    # Each sampled nap, and whether the capture gives its process a threshold that explains that.
    sampled = (
        "SELECT duration_ns < (SELECT max(threshold_ns) FROM thresholds"
        "    WHERE process IS NULL OR process = threads.process)"
        " FROM events JOIN threads ON threads.id = thread"
        " WHERE comm = 'napper' AND state = 3 AND weight_ns > duration_ns AND duration_ns > 1e6"
    )
    wait_until(lambda: len(rows(tmp_path, sampled)) > 5)
    running.stop()

    assert set(rows(tmp_path, sampled)) == {(True,)}
