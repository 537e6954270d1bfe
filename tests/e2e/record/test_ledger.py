"""All of each thread's time is accounted for, as the workload and the kernel measured it."""

import re
import signal
import time

import procfs
from harness import MS, SECOND, time_under, workload
from pytest import approx
from recorder_checks import (
    CLIPPED_END,
    CLIPPED_START,
    info,
    ledgers,
    ledgers_by_name,
    long_waits,
    run_through,
)

# The capture's start and the workload's marks are separate readings of the real-time clock.
CLOCK_SLACK = 10 * MS
# How far apart schedstat and a ledger draw the line at a switch: up to 5 us on real hardware.
SWITCH_SLACK = 500_000 if procfs.EMULATED else 8_000


def test_waits_open_at_either_end_are_clipped_to_the_window(spawn, record):
    target = spawn(workload("clipped_waits")).ready()
    procfs.wait_until_asleep(target.pid)
    marks, capture = run_through(target, record("-p", target.pid))

    window = info(capture)["window_ns"]
    marks = {name: ns - info(capture)["start_unix_ns"] for name, ns in marks.items()}
    threads, stacks = ledgers_by_name(capture), capture.folded("--kind", "offcpu")
    assert window >= 3 * SECOND

    def clipped_wait(comm, function, flags):
        wait = long_waits(capture, comm, 900 * MS)[0]
        assert wait["flags"] & (CLIPPED_START | CLIPPED_END) == flags
        assert wait["kernel_stack"]
        assert time_under(stacks, comm, function) == approx(wait["duration_ns"], rel=0.02)
        return wait["duration_ns"]

    both = clipped_wait("throughout", "wait_throughout", CLIPPED_START | CLIPPED_END)
    assert both == approx(window, rel=0.005)
    assert threads["throughout"]["blocked_ns"] == threads["throughout"]["wall_ns"] == both

    woken = clipped_wait("waking", "wait_until_woken", CLIPPED_START)
    assert marks["woken_after_unix_ns"] - CLOCK_SLACK <= woken
    assert woken <= marks["woken_by_unix_ns"] + CLOCK_SLACK

    for_good = clipped_wait("blocking", "block_for_good", CLIPPED_END)
    left = window - marks["blocks_after_unix_ns"]
    awake = threads["blocking"]["running_ns"] + threads["blocking"]["runnable_ns"]
    assert left - awake - CLOCK_SLACK <= for_good <= left + CLOCK_SLACK


def test_two_spinners_on_one_cpu_take_turns_and_never_block(spawn, record):
    target = spawn(workload("rival_spinners")).ready()
    recording = record("-p", target.pid)
    stolen, start, before = procfs.stolen_ns(), time.monotonic_ns(), procfs.schedstat(target.pid)
    time.sleep(1)
    after, watched_ns = procfs.schedstat(target.pid), time.monotonic_ns() - start
    capture = recording.stop()
    stolen = procfs.most_stolen_since(stolen)

    threads, stacks = ledgers_by_name(capture), capture.folded()
    spinners = threads["spinner-a"], threads["spinner-b"]
    for spinner, rival in (spinners, reversed(spinners)):
        wall, ran = spinner["wall_ns"], (after[spinner["tid"]] - before[spinner["tid"]]).running_ns
        slack = 0.03 * wall + stolen
        assert spinner["blocked_ns"] == spinner["throttled_ns"] == 0
        # Half each, of whatever the rest of the machine left them.
        assert spinner["running_ns"] == approx(rival["running_ns"], abs=0.1 * wall + stolen)
        assert spinner["runnable_ns"] >= rival["running_ns"] - slack
        assert ran - slack <= spinner["running_ns"] <= ran + slack + wall - watched_ns
        assert time_under(stacks, spinner["comm"], "spin_forever") == approx(wall, rel=0.25)


def test_ledger_agrees_with_schedstat(spawn, record):
    target = spawn(workload("every_state")).ready()
    before = procfs.wait_until_asleep(target.pid)
    recording = record("-p", target.pid)
    stolen = procfs.stolen_ns()
    target.go()
    target.figures()
    after = procfs.wait_until_asleep(target.pid)
    stolen = procfs.most_stolen_since(stolen)
    capture = recording.stop()

    threads = {thread["tid"]: thread for thread in ledgers(capture)}
    switches = dict(capture.sql("SELECT tid, switches FROM threads"))

    def slack_for(thread, switch_count):
        """The two draw the line between states at slightly different points of each switch."""
        return 0.005 * thread["wall_ns"] + stolen + switch_count * SWITCH_SLACK

    pinned = []
    for tid in after:
        ours, kernel = threads[tid], after[tid] - before[tid]
        slack = slack_for(ours, kernel.switches)
        awake = ours["running_ns"] + ours["runnable_ns"]
        assert switches[tid] == approx(kernel.switches, rel=0.05, abs=5), ours
        assert awake >= kernel.running_ns + kernel.runnable_ns - slack, ours
        # schedstat leaves out the time that a wake-up takes to reach another CPU, and counts as
        # running the time that an idle CPU takes to act on one.
        if ours["comm"] in ("spin", "yield", "alternate", "doze"):
            assert ours["runnable_ns"] == approx(kernel.runnable_ns, abs=slack), ours
            pinned.append((ours, kernel))

    assert len(pinned) == 4
    for ours, kernel in pinned:
        # Under emulation schedstat gives most of each of doze's short turns to its rivals for the
        # CPU, so doze is judged by the total of the four.
        judged = pinned if procfs.EMULATED and ours["comm"] == "doze" else [(ours, kernel)]
        surplus = sum(thread["running_ns"] - counts.running_ns for thread, counts in judged)
        assert abs(surplus) <= slack_for(ours, sum(counts.switches for _, counts in judged)), judged


def test_one_long_wait_is_kept_among_many_short_ones(spawn, record):
    target = spawn(workload("long_among_short")).ready()
    truth, capture = run_through(target, record("-p", target.pid))

    stacks = capture.folded()
    assert time_under(stacks, "long_read") == approx(truth["long_ns"], rel=0.05)
    assert time_under(stacks, "short_sleeps") == approx(truth["short_ns"], rel=0.05)
    blocked = sum(thread["blocked_ns"] for thread in ledgers(capture))
    assert sum(capture.folded("--kind", "offcpu").values()) == approx(blocked, rel=0.05)
    assert capture.sql("SELECT count(*) FROM events WHERE state = 3")[0][0] < 50_000


def test_threads_with_one_tid_are_kept_apart(spawn, record):
    target = spawn(workload("reused_tid")).ready()
    lived, capture = run_through(target, record("-p", target.pid))

    namesakes = [thread for thread in ledgers(capture) if thread["tid"] == lived["tid"]]
    assert sorted(thread["comm"] for thread in namesakes) == ["first", "second"]
    stacks = capture.folded()
    for thread in namesakes:
        comm, slept = thread["comm"], {"first": 100 * MS, "second": 200 * MS}[thread["comm"]]
        # A child is still on its way out when its parent hears of its end.
        assert slept <= thread["wall_ns"] <= lived[comm] + 100 * MS
        assert 0.9 * slept <= thread["blocked_ns"] <= lived[comm]
        assert time_under(stacks, comm, f"{comm}_wait") == time_under(stacks, f"{comm}_wait")
        assert time_under(stacks, f"{comm}_wait") >= 0.9 * slept


def test_wait_of_five_seconds_does_not_overflow(spawn, record):
    target = spawn(workload("timed_naps"), 2, 1, 5000).ready()
    truth, capture = run_through(target, record("-p", target.pid))

    durations = [wait["duration_ns"] for wait in long_waits(capture, "napper")]
    assert len(durations) == 2 and min(durations) > 4.9 * SECOND
    assert sum(durations) == approx(truth["slept_ns"], rel=0.02)
    nappers = [thread for thread in ledgers(capture) if thread["comm"] == "napper"]
    assert sum(thread["blocked_ns"] for thread in nappers) == approx(truth["slept_ns"], rel=0.02)
    assert time_under(capture.folded(), "nap") == approx(truth["slept_ns"], rel=0.005)
    assert re.search(r"max 5\.\d s", capture.report("--idle"))


def test_full_ring_loses_stacks_but_no_time_and_says_so(spawn, record):
    target = spawn(workload("timed_naps"), 20, 100, 5).ready()
    recording = record("-p", target.pid, "--ring-size", "64K")
    recording.popen.send_signal(signal.SIGSTOP)
    target.go()
    slept = target.figures()["slept_ns"]
    recording.popen.send_signal(signal.SIGCONT)
    capture = recording.wait()

    # Every napper exited while the ring was full.
    threads = ledgers(capture)
    nappers = [thread for thread in threads if thread["comm"] == "napper"]
    assert len(nappers) == 20
    assert sum(thread["wall_ns"] for thread in nappers) >= slept
    assert 0.8 * 20 * 100 * 5 * MS <= sum(thread["blocked_ns"] for thread in nappers)

    lost = capture.json()["lost"]
    kept = capture.sql("SELECT sum(weight_ns) FROM events")[0][0]
    assert lost["events"] > 0 and lost["ns"] > 0.5 * slept
    assert kept + lost["ns"] == approx(sum(thread["wall_ns"] for thread in threads), rel=0.1)
    assert "--ring-size" in capture.report()
