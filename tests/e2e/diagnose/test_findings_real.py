"""The diagnosis of real servers and runtimes."""

import os
import subprocess
import time

import pytest
from faults import WINDOW, alarming, gist
from procfs import wait_until, wait_until_asleep
from servers import Redis
from toolchains import WORKLOADS, cargo_build


@pytest.mark.timeout(600)
@pytest.mark.parametrize("mutex, resource", [("std", "LEDGER"), ("parking_lot", "parking_lot")])
def test_parked_tokio_workers_do_not_outrank_a_lock(spawn, record, mutex, resource):
    process = spawn(cargo_build(WORKLOADS / "tokio_lock"), mutex).ready()
    capture = record("-p", process.pid, "-d", WINDOW).wait()
    report = capture.json()
    lock = report["findings"][0]
    assert (lock["kind"], lock["function"]) == ("lock", "tokio_lock::post_entry"), capture.report()
    assert resource in lock["resource"]
    assert lock["chain"][0]["kind"] == "sleep"
    # A waker from outside, such as this Python, may bring its own preset along.
    assert "tokio" in report["presets"] and not {"go", "jvm", "postgres"} & set(report["presets"])
    assert report["preset_idle_ns"]["tokio"] > 10 * lock["ns"]
    assert {finding["kind"] for finding in alarming(report)} == {"lock", "sleep"}


def test_postgres_row_lock_names_waiter_holder_and_its_sleep(postgres, spawn, record):
    postgres.sql("CREATE TABLE stock (n int); INSERT INTO stock VALUES (1)")

    def backend(wait_event):
        query = f"SELECT pid FROM pg_stat_activity WHERE wait_event = '{wait_event}'"
        return int(wait_until(lambda: postgres.sql(query)))

    def start(statements):
        return spawn(*postgres.client("psql", "-Xq", "-c", statements), stderr=subprocess.DEVNULL)

    start("UPDATE stock SET n = 2; SELECT pg_sleep(120)")
    holder = backend("PgSleep")
    waiting = start("UPDATE stock SET n = 3")
    waiter = backend("transactionid")

    recording = record("-p", postgres.pid)
    time.sleep(1.5)  # past deadlock_timeout, which splits the wait in two
    postgres.sql(f"SELECT pg_cancel_backend({holder})")
    assert waiting.popen.wait() == 0
    capture = recording.stop()
    report = capture.json()

    lock = report["findings"][0]
    sleep = lock["chain"][0]
    assert (lock["pid"], gist(lock)) == (waiter, ("lock", "row lock", "heap_update"))
    assert (sleep["pid"], gist(sleep)) == (holder, ("sleep", "pg_sleep()", "pg_sleep"))
    assert f"held by postgres (pid {holder}), asleep" in capture.report()
    waits = [finding for finding in alarming(report) if finding["kind"] not in ("disk", "fault")]
    assert {finding["pid"] for finding in waits} == {waiter, holder}


def test_redis_that_syncs_each_write_is_told_so(redis, spawn, record):
    load = redis.client("redis-benchmark", "-q", "-l", "-c", 4, "-t", "set")
    spawn(*load, stdout=subprocess.DEVNULL)
    wait_until(lambda: any(os.path.getsize(log) for log in redis.folder.glob("*/*.incr.aof")))
    capture = record("-p", redis.pid, "-d", WINDOW).wait()
    findings = [finding for finding in capture.json()["findings"] if finding["kind"] != "runqueue"]
    [sync] = [finding for finding in findings if finding["operation"] == "fsync"]
    assert sync["function"] == "flushAppendOnlyFile" and sync["resource"].endswith(".incr.aof")
    assert not any(finding["kind"] in ("poll", "condition", "sleep") for finding in findings)
    assert "flushAppendOnlyFile > fdatasync" in capture.report("--wait-kind", "disk")


def test_redis_parks_its_io_threads_on_a_mutex_and_that_is_no_contention(record):
    with Redis("--io-threads", "3") as redis:
        wait_until_asleep(redis.pid)
        capture = record("-p", redis.pid, "-d", 0.3).wait()

    parked = [found for found in capture.json("--idle")["findings"]
              if found["function"] == "IOThreadMain" and found["kind"] != "runqueue"]
    assert {(found["kind"], found["idle"]) for found in parked} == {("condition", True)}
