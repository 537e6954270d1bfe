"""Generated code: perf maps, and stacks through Node."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from harness import MS, ROOT
from stacks import advice, blocked, built, environment, from_main, naps, whole_time_under

SOURCES = ROOT / "tests" / "workloads" / "stacks"
NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


@pytest.fixture
def contained(spawn, record, tmp_path):
    """Records the generator as pid 1 of a container, whose /tmp is `tmp_path / "tmp"`."""
    inner_tmp = tmp_path / "tmp"
    inner_tmp.mkdir()
    # The program is opened first, since it may be under the /tmp that is about to be covered.
    script = 'exec 3<"$1"; mount --bind "$0" /tmp; exec /proc/self/fd/3'
    container = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    target = spawn(*container, "sh", "-c", script, inner_tmp, built("generator"))
    target.address = target.figures()["address"]
    target.map = inner_tmp / "perf-1.map"

    def jit_names(between_phases=lambda: None, prefix=()):
        recording = record("-p", target.pid, env=environment(), prefix=prefix)
        target.go()
        target.address = target.figures()["address"]
        between_phases()
        target.go()
        target.ready()
        target.capture = recording.stop()
        stacks = [from_main(stack) for stack in sorted(naps(target.capture))]
        assert [stack[:2] + stack[3:] for stack in stacks] == [
            (phase, "generate_and_run", "nap") for phase in ("first_phase", "second_phase")
        ]
        return [stack[2] for stack in stacks]

    target.jit_names = jit_names
    return target


def test_a_growing_map_in_a_container_names_generated_code(contained):
    def add(name):
        with contained.map.open("a") as file:
            file.write(f"{contained.address:x} 20 {name}\n")

    add("stale")
    add("early")

    assert contained.jit_names(lambda: add("late")) == ["early", "late"]


def test_of_a_terabyte_map_the_end_is_read_in_bounded_memory(contained):
    with contained.map.open("w") as file:
        file.seek(1 << 40)
        file.writelines(f"\n{0x1000 * number:x} 20 filler" for number in range(300_000))
        file.write(f"\n{contained.address:x} 20 last\n")

    assert contained.jit_names(prefix=("prlimit", f"--data={256 << 20}"))[0] == "last"
    assert "newest" in advice(contained.capture)


@pytest.mark.parametrize("trick", ["fifo", "link", "hard link", "another user's", "left behind"])
def test_a_map_that_is_not_the_processes_own_is_not_read(contained, tmp_path, trick):
    outside = tmp_path / "outside"
    outside.write_text(f"{contained.address:x} 20 secret\n")
    if trick == "fifo":
        os.mkfifo(contained.map)
    elif trick == "link":
        contained.map.symlink_to(outside)
    elif trick == "hard link":
        contained.map.hardlink_to(outside)
    elif trick == "another user's":
        os.chown(outside.rename(contained.map), 65534, 65534)
    else:
        os.utime(outside.rename(contained.map), (0, 0))

    assert contained.jit_names() == ["[jit]", "[jit]"]
    assert "/tmp/perf-PID.map" in advice(contained.capture)


@pytest.fixture
def profile(spawn, record, tmp_path):
    """Records a runtime's program from "go" to "done", and removes the map that it leaves."""
    pids = []

    def run(*command):
        target = spawn(*command, cwd=tmp_path).ready()
        pids.append(target.pid)
        recording = record("-p", target.pid, env=environment())
        target.go()
        waited = target.figures()["waited"]
        capture = recording.stop()
        return blocked(capture), waited, advice(capture)

    yield run
    for pid in pids:
        with suppress(FileNotFoundError):
            Path(f"/tmp/perf-{pid}.map").unlink()


def test_node_with_its_perf_flags_has_a_blocking_call_under_its_functions(profile):
    stacks, waited, notes = profile("node", *NODE_FLAGS, SOURCES / "shop.js")
    interpreted = whole_time_under(stacks, "node::Start", "handleOrder", "waitForStock")

    assert 150 * MS < interpreted <= waited + 5 * MS
    assert whole_time_under(stacks, "node::Start", "priceBasket") > 50 * MS
    assert "--perf-basic-prof" not in notes
