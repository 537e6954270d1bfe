"""Debian's PostgreSQL and Redis as they come: stripped, and on a libc without frame pointers."""

import os

import pytest
from harness import MS, SECOND, time_under
from recorder_checks import BLOCKED, TARGET, ledgers
from servers import Postgres

NATIVE = 0

ROOT_AND_WEIGHT = """
    WITH RECURSIVE rooted(stack, root, second) AS (
        SELECT id, frame, NULL FROM stacks WHERE parent IS NULL
        UNION ALL
        SELECT id, root, coalesce(second, frame) FROM stacks JOIN rooted ON parent = stack)
    SELECT root.name AS root, root.module AS module, root.kind AS kind,
           second.name AS second, second.module AS second_module, sum(weight_ns) AS ns
    FROM events
    JOIN threads ON threads.id = thread
    LEFT JOIN rooted ON stack = user_stack
    LEFT JOIN frames AS root ON root.id = rooted.root
    LEFT JOIN frames AS second ON second.id = rooted.second
    WHERE state = ? AND role = ? AND duration_ns < ?
    GROUP BY rooted.root, rooted.second
"""


@pytest.fixture(params=["with libc6-dbg", "without libc6-dbg"])
def variables(request):
    if request.param.startswith("without"):
        return {**os.environ, "WALLPROF_DEBUG_DIR": "/nonexistent"}
    assert os.path.isdir("/usr/lib/debug/.build-id"), "libc6-dbg is not installed"
    return os.environ


@pytest.fixture(scope="module")
def database():
    with Postgres() as server:
        server.init_pgbench()
        yield server


def starts_a_thread(row):
    """A process starts in its own file and calls __libc_start_main; a thread starts in libc."""
    if row["kind"] != NATIVE or row["second_module"] != "libc.so.6":
        return False
    if row["module"] != "libc.so.6":
        return row["second"] == "__libc_start_main"
    return "clone" in row["root"] or (row["root"].startswith("libc.so.6+") and "+" in row["second"])


def rooted_and_all_ns(capture, shorter_than_ns):
    rows = capture.sql(ROOT_AND_WEIGHT, BLOCKED, TARGET, shorter_than_ns)
    return sum(row["ns"] for row in rows if starts_a_thread(row)), sum(row["ns"] for row in rows)


def assert_blocked_time_reaches_the_root(capture):
    ledgers(capture)
    exact = capture.sql("SELECT sum(blocked_ns) FROM threads WHERE role = ?", TARGET)[0][0]
    rooted, sampled = rooted_and_all_ns(capture, shorter_than_ns=3600 * SECOND)
    assert sampled == pytest.approx(exact, rel=0.05)
    assert rooted >= 0.99 * (sampled + capture.json()["lost"]["ns"])

    # Idle threads would hide a fault in the stacks of the busy ones.
    rooted_busy, busy = rooted_and_all_ns(capture, shorter_than_ns=100 * MS)
    assert rooted_busy >= 0.95 * busy


def test_postgres_under_pgbench_has_whole_stacks(database, variables, record):
    recording = record("-p", database.pid, env=variables)
    database.pgbench("--client", 4, "--time", 2)
    capture = recording.stop()

    assert_blocked_time_reaches_the_root(capture)
    stacks = capture.folded("--kind", "offcpu")
    assert time_under(stacks, "main", "PostmasterMain", "PostgresMain", "XLogFlush") > 0
    assert time_under(stacks, "PostgresMain", "standard_ExecutorRun", "ProcSleep") > 0
    assert time_under(stacks, "PostmasterMain", "CheckpointerMain", "WaitLatch") > 0


def test_redis_shows_the_sync_of_its_log(redis, variables, record):
    recording = record("-p", redis.pid, env=variables)
    redis.benchmark("-t", "set", "-c", 4, "-n", 3000)
    capture = recording.stop()

    assert_blocked_time_reaches_the_root(capture)
    stacks = capture.folded("--kind", "offcpu")
    assert time_under(stacks, "main", "aeMain", "flushAppendOnlyFile", "fdatasync") > 0
    assert time_under(stacks, "bioProcessBackgroundJobs", "pthread_cond_wait") > 0
    report = capture.report()
    assert any("flushAppendOnlyFile > fdatasync" in line for line in report.splitlines()), report
