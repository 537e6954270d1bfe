"""Large frames, code that has been moved, and the stubs through which libraries are called."""

import pytest
from harness import time_under
from native_builds import compiled
from stacks import advice, environment, from_main, only_nap, run

pytestmark = pytest.mark.patient


# The protection, which many distributions turn on, touches each page of an array.
@pytest.mark.parametrize("probes", ["-fno-stack-clash-protection", "-fstack-clash-protection"])
def test_callers_above_large_unused_arrays_are_found(spawn, record, tmp_path, probes):
    target = spawn(compiled(tmp_path, ("gcc", probes), "native/big_frame.c")).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()
    target.ready()
    capture = recording.stop()
    still_open = only_nap(capture, under="for_good")

    assert from_main(only_nap(capture, under="main")) == ("with_table", "with_buffer", "nap")
    assert still_open[2:] == ("for_good", "with_table", "with_buffer", "nap")
    assert "stack" not in advice(capture)


@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("memory, linking", [("anonymous", "-pie"), ("memfd", "-no-pie")])
def test_code_copied_to_other_memory_keeps_its_names(
    spawn, record, tmp_path, when, memory, linking
):
    command = ("gcc", linking, "-Wl,-z,max-page-size=0x200000,-z,separate-code")
    target = spawn(compiled(tmp_path, command, "native/remapper.c"), when, memory).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()

    assert from_main(only_nap(recording.wait())) == ("outer", "nap_moved")


@pytest.mark.parametrize(
    "command",
    [("gcc",), ("gcc", "-fcf-protection", "-Wl,-z,ibtplt"), ("clang", "-fuse-ld=lld")],
    ids=" ".join,
)
def test_a_stub_is_named_after_the_function_that_it_leads_to(tmp_path, command):
    program = compiled(tmp_path, (*command, "-fno-builtin"), "native/busy_libc.c")
    capture = run(tmp_path, program, "stubs", flags=("--frequency", 999))
    stacks = capture.folded("--kind", "cpu")

    assert time_under(stacks, "_start", "main", "call_stubs", "labs@plt") > 0
    assert not [stack for stack in stacks if "call_stubs" in stack and "app+0x" in stack[-1]]
