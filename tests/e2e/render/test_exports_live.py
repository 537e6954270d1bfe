"""The exports and the diff on real recordings of a program that is rebuilt and then fixed."""

import json
import subprocess

import pytest
from export_readers import Pprof, pprof_file, svg_frames, totals_ns, trace_events
from harness import ROOT, Capture, wallprof, workload

SOURCE = ROOT / "tests/workloads/shardable_lock.c"


def run(path, program, shards):
    wallprof("record", "-o", path, "--", program, shards)
    return Capture(path)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return run(tmp_path_factory.mktemp("slow") / "x.wallprof", workload("shardable_lock"), 1)


def test_totals_agree_with_the_events_in_every_format(slow, tmp_path):
    (row,) = slow.sql(
        "SELECT sum(weight_ns) FROM events JOIN threads ON threads.id = thread WHERE role = 0"
    )
    totals = totals_ns(slow, tmp_path)
    totals["json"] = sum(finding["ns"] for finding in slow.json("--idle")["findings"])
    assert totals == dict.fromkeys(totals, pytest.approx(row[0], rel=0.001))


def test_source_lines_and_inlined_functions_reach_pprof_and_the_tooltip(slow, tmp_path):
    line = 1 + ["looks for this line" in text for text in SOURCE.open()].index(True)
    profile = Pprof(pprof_file(slow, tmp_path, "--kind", "offcpu", "--wait-kind", "lock"))
    lines = profile.lines(profile.message["sample"][0])
    at = [name for name, _, _ in lines].index("take_shard")
    assert (lines[at - 1][0], lines[at][2]) == ("update_shard", line)
    assert lines[at][1].endswith(SOURCE.name)
    frames = svg_frames(slow.report("--format", "svg", "--wait-kind", "lock"))
    (tooltip,) = [frame.tooltip for path, frame in frames.items() if path[-1:] == ("update_shard",)]
    assert "inlined take_shard at " in tooltip and tooltip.endswith(f"{SOURCE.name}:{line}")


def test_the_trace_has_arrows_from_unlocks_and_no_slices_that_cross(slow):
    events = trace_events(slow, "--idle")
    wakes = [event["args"] for event in events if event["name"].startswith("wakes ")]
    assert any("update_shard" in args.get("stack", "") for args in wakes)
    assert len(wakes) == sum(event["ph"] == "f" for event in events)
    ends = {}
    waits = [event for event in events if event["ph"] == "X" and event["cat"] != "wakeup"]
    for wait in sorted(waits, key=lambda wait: (wait["ts"], wait["dur"])):
        assert wait["ts"] >= ends.get(wait["tid"], 0)
        ends[wait["tid"]] = wait["ts"] + wait["dur"]


def test_a_lock_is_the_same_after_a_rebuild_and_gone_after_the_fix(slow, tmp_path):
    rebuilt = tmp_path / "shardable_lock"
    subprocess.run(["cc", "-O0", "-D_GNU_SOURCE", "-pthread", "-o", rebuilt, SOURCE], check=True)

    def lock_row(after):
        result = wallprof("diff", slow.path, after.path, "--no-scale", "--format", "json")
        rows = json.loads(result.stdout)["findings"]
        (row,) = [row for row in rows if "shard_locks" in row["resource"]]
        return row

    same = lock_row(run(tmp_path / "same.wallprof", rebuilt, 1))
    assert same["before_ns"] > 0 and same["after_ns"] > 0
    fixed = run(tmp_path / "fixed.wallprof", rebuilt, 4)
    assert lock_row(fixed)["change"] == "gone"
    locks_only = ("--no-scale", "--wait-kind", "lock", "--include", "pthread_mutex_lock")
    wallprof("diff", slow.path, fixed.path, "--fail-above", 10, *locks_only)
    wallprof("diff", fixed.path, slow.path, "--fail-above", 10, *locks_only, status=1)
