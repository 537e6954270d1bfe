"""A capture that exceeds --memory is sampled. The same capture, read whole, is the truth."""

import os
import random
import sqlite3
import time
from contextlib import closing

import pytest
from harness import MS, ROOT, SECOND, Capture, wallprof
from long_capture import CLIPPED_END, CLIPPED_START, lengthen
from synthetic import RESOURCE_TCP, START_UNIX_NS, WAKE_THREAD, Synthetic

pytestmark = pytest.mark.clockless

SMALL = ("--memory", "1M")
OPEN_AT_END = 4
US = MS // 1000
STALL_AT_NS = 31 * SECOND


@pytest.fixture(autouse=True)
def allow_tiny_memory(monkeypatch):
    monkeypatch.setenv("WALLPROF_TEST_TINY_MEMORY", "1")


def is_sampled(report):
    return any("was read in full" in note for note in report["notes"])


def by_resource(report):
    return {finding["resource"]: finding for finding in report["findings"]}


def chain_of(finding):
    return [(link["comm"], link["kind"], link["function"]) for link in finding["chain"]]


@pytest.fixture(scope="module")
def locks(tmp_path_factory):
    """A lock is held across a short sync all the time, and once another across many calls."""
    made = Synthetic(tmp_path_factory.mktemp("long") / "locks.wallprof", window_ns=60 * SECOND)
    front, writer, admin, loader = map(made.thread, ("front", "writer", "admin", "loader"))
    dice = random.Random(1)
    for at_ns in range(0, made.window_ns, 5 * MS):
        ns = dice.randint(1000, 3000) * US
        made.fsync(writer, ns, f"main;save_{dice.randint(1, 3)};append", "/log", start_ns=at_ns)
        woken = {"wake_source": WAKE_THREAD, "waker": writer, "start_ns": at_ns}
        made.lock(front, ns, "main;serve", "log_lock", **woken)
        made.reply(loader, 4900 * US, "main;fetch", "127.0.0.1:9", start_ns=at_ns)
    woken = {"wake_source": WAKE_THREAD, "waker": loader, "start_ns": STALL_AT_NS}
    made.lock(admin, 60 * MS, "main;reload", "table_lock", **woken)
    return made.finish()


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """Requests through nginx to a gunicorn that sleeps."""
    path = tmp_path_factory.mktemp("long") / "proxied.wallprof"
    return Capture(lengthen(ROOT / "tests/fixtures/format-2.wallprof", path, 300))


def test_only_a_capture_that_exceeds_the_limit_is_sampled(locks):
    assert is_sampled(locks.json(*SMALL))
    assert not is_sampled(locks.json())
    assert "was read in full" in wallprof("diff", locks.path, locks.path, *SMALL).stderr


def test_few_events_are_kept(locks):
    whole, sampled = (locks.report("--format", "trace", *options) for options in ((), SMALL))
    assert len(sampled) < len(whole) / 5


def test_the_time_of_each_stack_and_thread_is_exact(locks):
    assert locks.folded(*SMALL) == locks.folded()
    assert locks.json(*SMALL)["threads"] == locks.json()["threads"]


def test_a_frequent_wait_keeps_its_figures_and_its_root_cause(locks):
    whole, sampled = (by_resource(locks.json(*options))["log_lock"] for options in ((), SMALL))

    assert (sampled["ns"], sampled["max_ns"]) == (whole["ns"], whole["max_ns"])
    assert sampled["count"] == pytest.approx(whole["count"], rel=0.03)
    assert sampled["p50_ns"] == pytest.approx(whole["p50_ns"], rel=0.05)
    assert chain_of(sampled) == chain_of(whole) == [("writer", "disk", "append")]
    assert sampled["chain"][0]["share"] > 0.9


def test_a_single_stall_keeps_its_root_cause(locks):
    whole, sampled = (by_resource(locks.json(*options))["table_lock"] for options in ((), SMALL))

    assert chain_of(whole) == [("loader", "network", "fetch")]
    assert sampled == whole


def test_a_short_range_is_read_in_full(locks):
    span = ("--since", "30s", "--until", "32s")
    sampled = locks.json(*span, *SMALL)

    assert not is_sampled(sampled)
    assert sampled["findings"] == locks.json(*span)["findings"]


def test_requests_keep_their_figures_and_causes(proxied):
    whole, sampled = (proxied.json(*options) for options in ((), ("--memory", "3M")))
    assert is_sampled(sampled)
    whole, sampled = whole["requests"], sampled["requests"]

    assert (sampled["count"], sampled["mean_ns"]) == (whole["count"], whole["mean_ns"])
    assert [each["ns"] for each in sampled["slowest"]] == [each["ns"] for each in whole["slowest"]]
    first, truth = sampled["causes"][0], whole["causes"][0]
    assert (first["kind"], first["comm"], first["via"]) == ("sleep", "gunicorn", truth["via"])
    assert first["request_ns"] == pytest.approx(truth["request_ns"], rel=0.05)


def test_timed_calls_keep_their_count_and_make_their_waits_harmful(tmp_path):
    made = Synthetic(tmp_path / "calls.wallprof", window_ns=60 * SECOND)
    worker = made.thread("worker")
    labels = [made.intern("labels", text=text) for text in ("rare", "common")]
    for turn, at_ns in enumerate(range(0, made.window_ns, 5 * MS)):
        call = {"start_ns": at_ns, "duration_ns": 3 * MS, "blocked_ns": 3 * MS}
        made.add("requests", thread=worker, label=labels[turn % 4000 > 0], **call)
        stack = "event_loop;libc.so.6`epoll_wait"
        made.wait(worker, 3 * MS, stack, "do_syscall_64;ep_poll", "epoll_wait", start_ns=at_ns)
    report = made.finish().json(*SMALL)

    assert is_sampled(report)
    counts = {each["label"]: each["count"] for each in report["requests"]["labels"]}
    assert counts == {"rare": 3, "common": 11_997}
    assert report["idle_ns"] == 0


def test_long_polls_that_outlast_the_slices_are_still_left_out(tmp_path):
    made = Synthetic(tmp_path / "polls.wallprof", window_ns=60 * SECOND)
    loop = made.thread("loop")
    service = made.add("services", process=1, type=RESOURCE_TCP, listen="127.0.0.1:80")

    def serve(connection, starts_ns, ns):
        row = {"service": service, "thread": loop, "reply_thread": loop, "connection": connection}
        for at_ns in starts_ns:
            times = {"start_ns": at_ns, "duration_ns": ns, "weight_ns": ns, "reply_ns": ns}
            made.add("socket_requests", key=1 + at_ns, **row, **times)
        count = {"count": len(starts_ns), "total_ns": len(starts_ns) * ns}
        made.add("buckets", service=service, low_ns=ns, high_ns=ns + ns // 16, **count)

    turns_ns = range(0, made.window_ns, 10 * MS)
    serve(1, turns_ns, 100 * US)
    for client in range(2, 12):
        first_ns = client * 50 * MS + 200 * US
        serve(client, range(first_ns, 57 * SECOND, 2 * SECOND), 1990 * MS + client)
    for at_ns in turns_ns:
        stack, kernel = "event_loop;libc.so.6`epoll_wait", "do_syscall_64;ep_poll"
        made.wait(loop, 9700 * US, stack, kernel, "epoll_wait", start_ns=at_ns + 300 * US)
    report = made.finish().json(*SMALL)

    assert is_sampled(report)
    assert report["requests"]["not_counted"]["long_polls"]["count"] == 290
    assert (report["requests"]["count"], report["requests"]["mean_ns"]) == (6000, 100 * US)


def test_damage_is_found_in_a_row_that_is_left_out(locks, tmp_path):
    path = tmp_path / "damaged.wallprof"
    path.write_bytes(locks.path.read_bytes())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE events SET waker = 99 WHERE id = 20000")

    assert "events.waker is out of range" in wallprof("report", path, *SMALL, status=1).stderr


def test_a_limit_too_small_to_be_right_is_refused(locks, monkeypatch):
    monkeypatch.delenv("WALLPROF_TEST_TINY_MEMORY")
    assert "32 MiB" in wallprof("report", locks.path, *SMALL, status=2).stderr


def test_locks_takes_the_option_that_its_note_advises(locks):
    text = " ".join(wallprof("locks", locks.path, *SMALL).stdout.split())
    assert "more --memory reads all" in text and "--since" not in text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Windows of the agent. One wait and one request go through all of them."""
    path, windows = tmp_path_factory.mktemp("folder"), 6
    for window in range(windows):
        start_ns = START_UNIX_NS + window * 10 * SECOND
        name = time.strftime("%Y%m%dT%H%M%S.000Z.wallprof", time.gmtime(start_ns // SECOND))
        made = Synthetic(path / name, window_ns=10 * SECOND)
        made.db.execute("UPDATE infos SET start_unix_ns = ?", (start_ns,))
        worker, stuck = made.thread("worker"), made.thread("stuck")
        service = made.add("services", process=1, type=RESOURCE_TCP, listen="127.0.0.1:80")

        def serve(thread, at_ns, ns, **more):
            row = {"service": service, "thread": thread, "reply_thread": thread}
            times = {"start_ns": at_ns, "duration_ns": ns, "weight_ns": ns, "reply_ns": ns}
            made.add("socket_requests", connection=thread, **row, **times, **more)

        for at_ns in range(0, made.window_ns, 20 * MS):
            made.fsync(worker, 2 * MS, f"main;save_{window % 2}", "/log", start_ns=at_ns)
            serve(worker, at_ns, 3 * MS, key=start_ns + at_ns)
        times = {"low_ns": 3 * MS, "high_ns": 4 * MS, "total_ns": 1500 * MS}
        made.add("buckets", service=service, count=500, **times)
        goes_on = window < windows - 1
        flags = CLIPPED_START * (window > 0) | CLIPPED_END * goes_on
        made.lock(stuck, made.window_ns, "main;reload", "table_lock", flags=flags)
        serve(stuck, 0, made.window_ns, key=1, flags=flags, outcome=OPEN_AT_END * goes_on)
        if not goes_on:
            times = {"low_ns": 60 * SECOND, "high_ns": 61 * SECOND, "total_ns": 60 * SECOND}
            made.add("buckets", service=service, count=1, **times)
        made.finish()
    return Capture(path)


def test_a_long_folder_is_sampled_and_its_windows_still_join(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    whole, sampled = folder.json(), folder.json(*SMALL)

    assert is_sampled(sampled) and not is_sampled(whole)
    assert sampled["threads"] == whole["threads"]
    assert folder.folded(*SMALL) == folder.folded()
    for report in (whole, sampled):
        stall, requests = by_resource(report)["table_lock"], report["requests"]
        assert (stall["count"], stall["max_ns"]) == (1, 60 * SECOND)
        assert (requests["count"], requests["slowest"][0]["ns"]) == (3001, 60 * SECOND)
    assert sampled["requests"]["mean_ns"] == whole["requests"]["mean_ns"]
    assert os.listdir(tmp_path) == []
