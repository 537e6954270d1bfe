"""A hostile or odd target cannot crash or hang wallprof, or have it read outside its root."""

import os
import random
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import procfs
import pytest
from harness import MS, ROOT, Capture, workload
from recorder_checks import BPFTOOL, bpf_objects, ledgers
from stacks import built, environment, from_main, install, naps, only_nap, run

NAP_NS = 20 * MS

pytestmark = pytest.mark.patient


def sections(image):
    """The place of each section of an ELF file, and of the table of them."""
    table, count, names = struct.unpack_from("=Q12x2H", image, 40)
    headers = [struct.unpack_from("I20xQQ", image, table + 64 * i) for i in range(count)]
    text = image[headers[names][1]:]
    found = {text[at:text.index(0, at)].decode(): (start, size) for at, start, size in headers}
    return {**found, "table": (table, 64 * count)}


def blocked_ns(capture, comm):
    return sum(thread["blocked_ns"] for thread in ledgers(capture) if thread["comm"] == comm)


def test_corrupt_programs_keep_their_time_and_spoil_no_other(tmp_path):
    whole, chance = Path(built("napper-two")).read_bytes(), random.Random(1)
    parts = (".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab", ".shstrtab", "table",
             ".debug_info", ".debug_abbrev", ".debug_line", ".note.gnu.build-id")
    programs = []
    for part in parts:
        start, size = sections(whole)[part]
        for step in (1, 29):
            image = bytearray(whole)
            for at in range(start + step - 1, start + size, step):
                image[at] = chance.randrange(256)
            programs.append(install("napper-two", tmp_path / f"bad{len(programs)}"))
            programs[-1].write_bytes(image)
    script = 'for program; do "$program" || exit; done'
    capture = run(tmp_path, "sh", "-c", script, "-", *programs, built("napper-one"))

    blocked = {thread["comm"]: thread["blocked_ns"] for thread in ledgers(capture)}
    assert all(blocked[program.name] > NAP_NS / 2 for program in programs), blocked
    assert from_main(only_nap(capture, "nap_one")) == ("outer", "nap_one")


def open_files(pid):
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.add(link.readlink())
    return found


def test_the_agent_closes_an_exited_program_before_the_interval_ends(spawn, agent, tmp_path):
    program = install("napper-one", tmp_path / "app")
    shell = spawn("sh", "-c", '"$0" wait; read end', program).ready()
    targets = ("-p", shell.pid, "-p", *procfs.children(shell.pid))
    running = agent(*targets, "--interval", 300, "--dir", tmp_path / "kept")
    procfs.wait_until(lambda: program in open_files(running.pid), "the program is open")
    shell.go()
    procfs.wait_until(lambda: program not in open_files(running.pid), "the program is closed")
    running.stop()

    assert from_main(only_nap(Capture(tmp_path / "kept"))) == ("outer", "nap_one")


@pytest.mark.parametrize("size", [0, 5000])
def test_a_program_cut_short_while_we_hold_it_keeps_its_time(spawn, record, tmp_path, size):
    program = install("napper-one", tmp_path / "app")
    shell = spawn("sh", "-c", '"$0" wait; echo ready; read end', program).ready()
    recording = record("-p", shell.pid, "-p", *procfs.children(shell.pid), env=environment())
    procfs.wait_until(lambda: program in open_files(recording.pid), "the program is open")
    recording.popen.send_signal(signal.SIGSTOP)
    shell.go()
    shell.ready()
    os.truncate(program, size)
    recording.popen.send_signal(signal.SIGCONT)

    capture = recording.stop()
    assert blocked_ns(capture, "app") > NAP_NS / 2
    assert naps(capture)


def test_a_fifo_in_place_of_a_running_program_is_not_waited_for(spawn, record, tmp_path):
    program = install("napper-one", tmp_path / "app")
    target = spawn(program, "wait").ready()
    program.unlink()
    for name in ("app", "app (deleted)"):
        os.mkfifo(tmp_path / name)
    recording = record("-p", target.pid, env=environment())
    target.go()

    assert from_main(only_nap(recording.wait())) == ("outer", "nap_one")


def test_a_fifo_that_the_debug_information_names_is_not_waited_for(tmp_path):
    source = ROOT / "tests/workloads/stacks/napper.c"
    flags = ("-O2", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE")
    subprocess.run(["cc", *flags, "-o", tmp_path / "app", source], check=True)
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)

    assert from_main(only_nap(run(tmp_path, tmp_path / "app"))) == ("outer", "nap_one")


@pytest.mark.parametrize("link", ["absolute", "relative", "through /proc", "within its root"])
def test_a_link_in_a_shared_folder_does_not_lead_out_of_the_root(spawn, record, tmp_path, link):
    program = install("napper-one.linked", tmp_path / "shared" / "app")
    secret = install("napper-one.debug", tmp_path / "secret" / "debug")
    leads_to = {
        "absolute": secret,
        "relative": "../" * 30 + str(secret),
        "through /proc": f"/proc/{os.getpid()}/root{secret}",
        "within its root": install("napper-one.debug", tmp_path / "shared" / "own"),
    }
    program.with_name("napper-one.debug").symlink_to(leads_to[link])
    script = 'mount -t tmpfs none "$0" && exec "$1" wait'
    target = spawn("unshare", "--mount", "sh", "-c", script, secret.parent, program).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()

    assert ("nap_one" in only_nap(recording.wait())) == (link == "within its root")


def exists(kind, number):
    shown = subprocess.run([BPFTOOL, kind, "show", "id", number], capture_output=True)
    return shown.returncode == 0


def test_a_killed_recorder_leaves_nothing_in_the_kernel(spawn, record):
    target = spawn(workload("timed_naps"), 1, 5, 10).ready()
    recording = record("-p", target.pid)
    held = bpf_objects(recording.pid)
    assert {kind for kind, _ in held} == {"prog", "link", "map"}
    assert all(exists(*each) for each in held)

    recording.kill()
    # The kernel frees them after a grace period.
    procfs.wait_until(lambda: not any(exists(*each) for each in held), "all are gone")
    target.go()
    assert target.figures()["slept_ns"] >= 50 * MS
