"""On busy CPUs the recorder takes less, and loses neither time nor a long wait by it."""

import os

import pytest
from harness import MS, time_under, workload
from pytest import approx
from recorder_checks import run_through


@pytest.fixture
def on_busy_cpu(spawn):
    """The prefix of a command that runs on one CPU, which is never idle."""
    pinned = ("taskset", "--cpu-list", max(os.sched_getaffinity(0)))
    spawn(*pinned, "nice", "-n", 19, "sh", "-c", "while :; do :; done")
    return pinned


def record_sleeps(spawn, record, prefix, *flags):
    target = spawn(*prefix, workload("long_among_short")).ready()
    truth, capture = run_through(target, record("-p", target.pid, *flags))
    heaviest = capture.sql("SELECT max(weight_ns) FROM events WHERE state AND duration_ns < ?", MS)
    noted = any("CPUs were busy" in note for note in capture.json()["notes"])
    return truth, capture, heaviest[0][0], noted


def test_short_waits_are_sampled_sparsely_and_still_add_up(spawn, record, on_busy_cpu):
    truth, capture, heaviest_ns, noted = record_sleeps(spawn, record, on_busy_cpu)

    assert heaviest_ns >= 16 * MS and noted
    assert capture.json()["threshold_ns"] == MS
    sampled = capture.sql("SELECT max(duration_ns) FROM events WHERE weight_ns > duration_ns")
    assert sampled[0][0] < MS
    stacks = capture.folded()
    assert time_under(stacks, "long_read") == approx(truth["long_ns"], rel=0.05)
    assert time_under(stacks, "short_sleeps") == approx(truth["short_ns"], rel=0.05)


def test_a_named_threshold_keeps_the_samples_dense(spawn, record, on_busy_cpu):
    *_, heaviest_ns, noted = record_sleeps(spawn, record, on_busy_cpu, "--threshold", "1ms")

    # A wait can hold a point of each of two stretches.
    assert heaviest_ns <= 2 * MS and not noted
