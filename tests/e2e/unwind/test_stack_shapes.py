"""Stacks that are awkward to unwind, and programs linked in every way."""

import platform

import procfs
import pytest
from harness import MS, time_under
from stacks import SHAPES, blocked, built, environment, from_main, naps, only_nap, run

LINKINGS = """fixed-one static static-pie gold lto one-segment huge-pages no-index debug-frame
    no-build-id clang lld lld-static lld-one-segment""".split()

pytestmark = pytest.mark.patient


@pytest.fixture(scope="module")
def every_linking(tmp_path_factory):
    programs = (built(f"napper-{linking}") for linking in LINKINGS)
    script = 'for program; do "$program"; done'
    return run(tmp_path_factory.mktemp("linkings"), "sh", "-c", script, "sh", *programs)


@pytest.mark.parametrize("linking", LINKINGS)
def test_any_linking_gives_the_same_stack(every_linking, linking):
    comm = f"napper-{linking}"[:15]

    assert from_main(only_nap(every_linking, under=comm)) == ("outer", "nap_one")


def test_a_program_without_section_headers_is_unwound(tmp_path):
    image = bytearray(open(built("napper-one"), "rb").read())
    image[0x28:0x30], image[0x3C:0x40] = bytes(8), bytes(4)
    program = tmp_path / "bare"
    program.write_bytes(image)
    program.chmod(0o755)
    stack = only_nap(run(tmp_path, program))

    assert stack[1] == "__libc_start_main"
    assert sum(name.startswith("bare+0x") for name in stack) >= 4


def test_samples_anywhere_in_a_call_into_the_vdso_are_whole(tmp_path):
    # A guest takes no samples while the host keeps it from the CPU, yet charges that time.
    flags, least = (("--frequency", 999), 0) if procfs.EMULATED else ((), 200 * MS)
    stacks = run(tmp_path, SHAPES, "read_clock", flags=flags).folded("--kind", "cpu")
    whole = time_under(stacks, "_start", "main", "read_clock")

    assert whole > least and whole == time_under(stacks, "read_clock")
    assert time_under(stacks, "read_clock", "clock_gettime") > whole / 2
    assert time_under(stacks, "[truncated]") < whole / 10


def test_a_call_that_never_returns_belongs_to_its_caller(tmp_path):
    stack = from_main(only_nap(run(tmp_path, SHAPES, "no_return")))

    assert stack == ("no_return", "nap_and_exit", "nap")


def test_a_forked_child_has_its_parents_names(tmp_path):
    assert from_main(only_nap(run(tmp_path, SHAPES, "forked"))) == ("forked", "nap_and_exit", "nap")


def test_a_handler_on_its_own_stack_ends_at_the_interrupted_frame(tmp_path):
    stack = only_nap(run(tmp_path, SHAPES, "other_stack"))

    assert stack[0] == "[truncated]"
    assert stack[2:] == ("[signal]", "on_signal", "nap")


def test_recursion_past_the_limit_keeps_the_innermost_frames(tmp_path):
    stack = only_nap(run(tmp_path, SHAPES, "recursion", 1100, 1))

    assert stack[0] == "[truncated]" and set(stack[1:-1]) == {"descend"}
    assert len(stack) > 1000


def test_parents_and_children_inside_clone_are_whole(tmp_path):
    capture = run(tmp_path, SHAPES, "start_children", flags=("--threshold", "1us"))
    stacks = capture.folded()
    in_clone = [stack for stack in stacks if "clone3" in stack or "clone" in stack]

    assert [stack for stack in in_clone if stack[1] == "_start" and "start_children" in stack]
    assert [stack for stack in in_clone if stack[1].startswith("clone")]
    assert not [stack for stack in in_clone if stack[1] == "[truncated]" and "clone" in stack[2]]


@pytest.mark.parametrize("attached", ["before", "after"])
def test_threads_are_named_long_after_their_leader_has_exited(spawn, record, tmp_path, attached):
    if attached == "before":
        recording = record("--", SHAPES, "leader_exits", 1200, env=environment())
        recording.ready().go()
    else:
        target = spawn(SHAPES, "leader_exits", 0).ready()
        recording = record("-p", target.pid, env=environment())
        target.go()
    stack = only_nap(recording.wait(), under="compare")

    assert stack[2:4] == ("survivor", "sort_pair")


if platform.machine() == "x86_64":

    def test_a_32_bit_program_gets_its_leaf_and_a_marker(tmp_path):
        capture = run(tmp_path, built("sleeper32"))
        sleep = max(blocked(capture).items(), key=lambda item: "hrtimer_nanosleep" in item[0])[0]

        assert sleep[1] == "[truncated]" and sleep[2].startswith("sleeper32+0x")
        assert not naps(capture)
