"""musl, and C libraries inside stripped programs: whole stacks, and what each wait is for."""

import json
import re

import procfs
import pytest
from harness import time_under, wallprof
from native_builds import LINKINGS, compiled
from stacks import blocked, environment, from_main, only_nap, run

pytestmark = pytest.mark.patient

WITHOUT_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.mark.parametrize("linking", ["musl", "musl-static"])
@pytest.mark.parametrize("flags", [(), ("-O0",), ("-Os", *WITHOUT_TABLES)], ids=" ".join)
def test_every_caller_is_found_through_musl(tmp_path, linking, flags):
    program = compiled(tmp_path, (*LINKINGS[linking], *flags), "stacks/napper.c")

    assert from_main(only_nap(run(tmp_path, program))) == ("outer", "nap_one")


@pytest.mark.parametrize("linking", ["musl", "musl-static", "musl-static-stripped"])
def test_samples_anywhere_in_musl_have_whole_stacks(tmp_path, linking):
    program = compiled(tmp_path, LINKINGS[linking], "native/busy_libc.c")
    stacks = run(tmp_path, program, flags=("--frequency", 999)).folded("--kind", "cpu")
    total = sum(stacks.values())

    assert time_under(stacks, "[truncated]") <= 0.02 * total
    if "stripped" not in linking:
        callers = ("sort_numbers", "match_text")
        assert sum(time_under(stacks, "_start", "main", name) for name in callers) >= 0.95 * total


@pytest.mark.parametrize("linking", LINKINGS)
def test_a_mutex_is_the_lock_and_parked_workers_are_idle(spawn, record, tmp_path, linking):
    target = spawn(compiled(tmp_path, LINKINGS[linking], "native/pool.c")).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()
    waited_ns = target.figures()["waited_ns"]
    capture = recording.stop()
    locks = json.loads(wallprof("locks", capture.path, "--format", "json").stdout)["locks"]
    shown = capture.report("--format", "folded")

    def threads_in(kind):
        return {stack[0] for stack in capture.folded("--wait-kind", kind)}

    assert 0.5 * waited_ns < locks[0]["wait_ns"] <= waited_ns
    assert "stripped" in linking or locks[0]["name"] == "stock_lock"
    assert "clerk" in threads_in("lock") and "clerk" not in threads_in("condition")
    assert "spare" in threads_in("condition") and "spare" not in threads_in("lock")
    assert "app" in threads_in("child")
    assert "spare;[idle]" in shown and "permit;[idle]" in shown and "clerk;[idle]" not in shown
    assert not re.search(r"^spare;.*futex", shown, re.MULTILINE)
    assert time_under(blocked(capture), "[truncated]") == 0


def test_a_musl_mutex_that_knows_its_owner_names_its_holder(spawn, record, tmp_path):
    program = compiled(tmp_path, LINKINGS["musl-static-stripped"], "native/pool.c")
    target = spawn(program, "stuck").ready()
    procfs.wait_until_asleep(target.pid)
    holders = record("-p", target.pid, "-d", 0.2).wait().sql(
        """SELECT holder.tid FROM events JOIN threads AS waiter ON waiter.id = thread
           JOIN threads AS holder ON holder.id = events.holder
           WHERE waiter.comm = 'stuck' AND events.flags & 2"""
    )

    assert [row["tid"] for row in holders] == [target.pid]
