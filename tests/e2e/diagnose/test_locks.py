"""`wallprof locks`, against a workload that times its own waits and holds."""

import json
import re

import procfs
import pytest
from harness import MS, wallprof, workload
from probing import Tracing
from pytest import approx

CONTENDED = {"plain_lock", "timed_lock", "table_lock", "priority_lock", "permits"}


@pytest.fixture
def locks(spawn, started):
    def run(*options):
        target = spawn(workload("lock_kinds")).ready()
        started.append(Tracing("locks", "-p", target.pid, "--format", "json", *options))
        target.go()
        truth = target.figures()
        report = json.loads(started[-1].stop())
        run.said = started[-1].messages + "".join(report["notes"])
        return {lock["name"]: lock for lock in report["locks"]}, truth

    return run


def test_each_contended_lock_has_its_waits_waiters_and_holders(locks, tmp_path):
    path = tmp_path / "x.wallprof"
    earlier_ns = procfs.stolen_ns()
    seen, truth = locks("-o", path)
    stolen_ns = procfs.stolen_ns() - earlier_ns
    assert CONTENDED <= set(seen) and not {"quiet_lock", "queue_filled"} & set(seen)
    for name in CONTENDED:
        lock = seen[name]
        assert lock["wait_ns"] == approx(truth[f"waited_{name}"], rel=0.03, abs=stolen_ns)
        assert lock["count"] == 5 and lock["max_ns"] >= lock["wait_ns"] / 5
        assert "look_up" in lock["waiters"][0]["stack"]
        assert {"rebuild", "release"} <= set(lock["holders"][0]["stack"])
        assert "hold" not in lock

    text = wallprof("locks", path).stdout
    assert re.search(r"waited +waits +p99 +max  lock\n", text)
    assert "waited in   100%  main > look_up > take > pthread_mutex_lock" in text
    assert "released in 100%  rebuild > release > pthread_rwlock_unlock" in text


def test_hold_times_cover_locks_that_nobody_waits_for(locks):
    seen, truth = locks("--hold")
    for name in CONTENDED - {"permits"}:
        assert seen[name]["hold"]["count"] == 10
        assert seen[name]["hold"]["ns"] == approx(truth[f"held_{name}"], rel=0.03, abs=30 * MS)
        assert seen[name]["count"] >= 3
    assert (seen["quiet_lock"]["hold"]["count"], seen["quiet_lock"]["count"]) == (1000, 0)
    assert seen["queue_lock"]["hold"]["count"] == 1
    assert seen["queue_lock"]["hold"]["ns"] < 200 * MS
    assert "us longer" in locks.said and "probes a second" in locks.said


def test_program_without_contention_says_so(spawn):
    # Already asleep: an exec or an exit can meet a real lock in the kernel.
    sleeper = spawn("sleep", 600)
    procfs.wait_until_asleep(sleeper.pid)
    assert "No thread slept for a lock." in wallprof("locks", "-p", sleeper.pid, "-d", 0.05).stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((), "no target given"),
        (("-p", 1, "--format", "svg"), "give text or json"),
        (("-p", 1, "--hold", "--request", "f"), "--hold cannot be used with --request"),
        (("x.wallprof", "--hold"), "takes only --format, --top and --memory"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    assert message in wallprof("locks", *arguments, status=2).stderr
