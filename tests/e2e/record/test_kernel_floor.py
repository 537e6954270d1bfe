"""Nothing newer than Linux 5.15 is used without a fallback. No 5.15 kernel is at hand to ask."""

import re
import struct
from pathlib import Path

import pytest
from harness import BUILD, MS, ROOT, time_under, wallprof, workload
from recorder_checks import info, run_through

SOURCES = sorted(path.relative_to(ROOT) for path in ROOT.glob("src/**/*.bpf.c"))
BTF = Path("/sys/kernel/btf/vmlinux")

LAST_HELPER = 175  # bpf_task_pt_regs
PROBED_HELPERS = {180: "find_vma", 191: "copy_from_user_task", 195: "map_lookup_percpu_elem"}
LAST_MAP_TYPE = "TASK_STORAGE"
CALL, ATOMICS, ATOMIC_ADD = 0x85, (0xC3, 0xDB), 0

pytestmark = pytest.mark.patient


def sections_of(image):
    (table,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    for number in range(count):
        kind, flags, offset, size = struct.unpack_from("<4xIQ8xQQ", image, table + 64 * number)
        yield kind, flags, image[offset:offset + size]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_programs_use_only_what_the_oldest_kernel_has(source):
    sections = list(sections_of((BUILD / "obj" / source).with_suffix(".o").read_bytes()))
    code = b"".join(data for _, flags, data in sections if flags & 4)
    (symbols,) = (data for kind, _, data in sections if kind == 2)
    instructions = list(struct.iter_unpack("<BBhi", code))

    helpers = {value for op, source, _, value in instructions if op == CALL and not source}
    assert helpers and {n for n in helpers if n > LAST_HELPER} <= PROBED_HELPERS.keys()
    # Before Linux 5.18, arm64 compiles no atomic operation but an addition whose result is unused.
    assert {value for op, _, _, value in instructions if op in ATOMICS} <= {ATOMIC_ADD}
    # A kernel function (kfunc) would be a symbol in no section.
    assert 0 not in [section for (section,) in struct.iter_unpack("<6xH16x", symbols)][1:]


def test_maps_are_of_types_that_the_oldest_kernel_has():
    known = re.findall(r"^\tBPF_MAP_TYPE_(\w+)", Path("/usr/include/linux/bpf.h").read_text(), re.M)
    text = "".join(path.read_text() for path in ROOT.glob("src/bpf/**/*.[ch]"))
    used = set(re.findall(r"BPF_MAP_TYPE_(\w+)", text))

    assert used and used <= set(known[:known.index(LAST_MAP_TYPE) + 1])


def with_types(types, folder):
    """The words before a command that is to find these as the kernel's."""
    (folder / "btf").write_bytes(types)
    script = f'mount --bind "$0" {BTF} && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, folder / "btf")


def test_a_hook_that_the_verifier_refuses_gives_way_to_the_next(spawn, record, tmp_path):
    """The tracepoint's name goes to another type, which the kernel finds out."""
    tracepoint, other = b"\0btf_trace_sched_exit_tp\0", b"\0btf_bpf_map_lookup_elem\0"
    types = BTF.read_bytes().replace(tracepoint, tracepoint.upper()).replace(other, tracepoint)
    misled = with_types(types, tmp_path)
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    forced = ("record", "-p", target.pid, "-o", tmp_path / "x", "--resume-hook", "sched_exit")
    refusal = wallprof(*forced, prefix=(*misled, "env", "WALLPROF_DEBUG=1"), status=1).stderr
    truth, capture = run_through(target, record("-p", target.pid, prefix=misled))

    assert re.search(r"verifier's log of on_sched_exit:\n.*btf_bpf_map_lookup_elem", refusal)
    assert "cannot load BPF programs" in refusal
    assert info(capture)["resume_hook"] != "sched_exit"
    assert 150 * MS <= time_under(capture.folded("--kind", "offcpu"), "nap") <= truth["slept_ns"]


def test_recording_works_without_the_newer_helpers_and_hook(spawn, record, tmp_path):
    types = BTF.read_bytes()
    for name in ("btf_trace_sched_exit_tp", *(f"BPF_FUNC_{h}" for h in PROBED_HELPERS.values())):
        types = types.replace(f"\0{name}\0".encode(), f"\0{name[:-1]}X\0".encode())
    older = with_types(types, tmp_path)
    target = spawn(workload("timed_naps"), 1, 10, 20).ready()
    truth, capture = run_through(target, record("-p", target.pid, prefix=older))

    assert info(capture)["resume_hook"] != "sched_exit"
    assert 150 * MS <= time_under(capture.folded("--kind", "offcpu"), "nap") <= truth["slept_ns"]
    advice = wallprof("doctor", prefix=older).stdout
    assert "use Linux 5.17" in advice and "use Linux 5.18" in advice


def test_the_guests_try_every_command_that_loads_bpf():
    commands = set(re.findall(r"^  (\w+)  ", wallprof("--help").stdout, re.M))
    tests = (ROOT / "tests/e2e/vm/guest_commands.py").read_text()
    plan = (ROOT / "tests/vm/plan.py").read_text()
    recorders, without_bpf = {"doctor", "record", "run"}, {"diff", "flame", "probes", "report"}

    for command in commands - recorders - without_bpf:
        assert re.search(rf'"{command}"|test_{command}_', tests) or f'"{command}_' in plan, command
