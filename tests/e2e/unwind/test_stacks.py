"""Whole stacks with the right names. Nothing here needs a compiler, so it also runs in a guest."""

import os
import re

import pytest
from harness import MS, time_under
from stacks import SHAPES, blocked, built, environment, from_main, install, naps, only_nap, run

pytestmark = pytest.mark.patient


def test_every_caller_is_found_without_frame_pointers(tmp_path):
    capture = run(tmp_path, SHAPES, "callbacks")
    in_main = from_main(only_nap(capture, under="callbacks"))
    in_thread = only_nap(capture, under="worker")

    assert in_main[:3] == ("callbacks", "sort_pair", "qsort_r")
    assert in_main[-2:] == ("compare", "nap")
    assert in_thread[2:] == ("worker", *in_main[1:])
    assert "[truncated]" not in in_thread


def test_a_stack_continues_through_a_signal_handler(tmp_path):
    stack = from_main(only_nap(run(tmp_path, SHAPES, "signals")))

    assert stack[:3] == ("signals", "raise_with", "raise")
    assert stack[-3:] == ("[signal]", "on_signal", "nap")


def test_a_short_process_is_named_in_every_run(tmp_path):
    loop = 'for i in $(seq 50); do "$0"; done'
    capture = run(tmp_path, "sh", "-c", loop, built("napper-one"))
    stacks = blocked(capture)
    slept = time_under(stacks, "hrtimer_nanosleep")

    assert from_main(only_nap(capture)) == ("outer", "nap_one")
    assert time_under(stacks, "nap_one", "hrtimer_nanosleep") == slept > 50 * 18 * MS


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_names_come_from_the_running_file(spawn, record, tmp_path, change):
    path = install("napper-one", tmp_path / "app")
    target = spawn(path, "wait").ready()
    os.unlink(path)
    if change == "replaced":
        install("napper-two", path)
    recording = record("-p", target.pid, env=environment())
    target.go()

    assert from_main(only_nap(recording.wait())) == ("outer", "nap_one")


def test_each_library_and_program_at_one_address_has_its_own_names(spawn, record):
    parts = (built(f"napper-{name}") for name in ("one.so", "two.so", "fixed-two"))
    target = spawn(built("loader"), *parts).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()
    addresses = target.figures()

    assert addresses["first"] == addresses["second"]
    assert {from_main(stack) for stack in naps(recording.wait())} == {
        ("first_phase", "run_library", "outer", "nap_one"),
        ("second_phase", "run_library", "outer", "nap_two"),
        ("outer", "nap_two"),
    }


def test_stripped_code_is_an_offset_and_never_a_neighbour(tmp_path):
    outer, nap = from_main(only_nap(run(tmp_path, built("napper-exported.stripped"))))[:2]

    assert outer == "outer"
    assert re.fullmatch(r"napper-exported\.stripped\+0x[0-9a-f]+", nap)


def test_deep_recursion_is_whole(tmp_path):
    stack = only_nap(run(tmp_path, SHAPES, "recursion", 300, 16))

    assert from_main(stack) == ("recursion", *["descend"] * 300, "nap")


def test_a_stack_larger_than_the_copy_is_marked_and_keeps_its_time(tmp_path):
    capture = run(tmp_path, SHAPES, "recursion", 40, 1024, flags=("--stack-size", "16K"))
    stack = only_nap(capture)
    napped = int(capture.output.split()[1])

    assert stack[0] == "[truncated]" and stack[-1] == "nap"
    assert set(stack[1:-1]) == {"descend"} and 8 <= stack.count("descend") < 40
    assert 15 * MS <= naps(capture)[stack] <= napped + MS


def test_kernel_frames_are_named_and_our_hooks_are_hidden(tmp_path):
    stacks = blocked(run(tmp_path, built("napper-one")))
    (sleep,) = (stack for stack in stacks if {"nap_one", "hrtimer_nanosleep"} <= set(stack))

    assert "schedule" in sleep
    assert not [name for name in sleep if re.search(r"bpf_|traceiter|kprobe|\[kernel\]", name)]
