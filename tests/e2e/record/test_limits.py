"""What is beyond a stated limit is refused in one line, in little time and little memory."""

import gzip
import os
import struct
import subprocess
from pathlib import Path

import pytest
from harness import MS, WALLPROF, wallprof
from recorder_checks import error_line
from stacks import built, environment, install
from synthetic import Synthetic

MIB = 1 << 20
TIB = 1 << 40
# Time on a CPU, which a busy machine does not stretch.
CAPPED = ("prlimit", f"--data={64 * MIB}", "--cpu=5")

pytestmark = pytest.mark.patient


def refusal(*args, **options):
    return error_line(wallprof(*args, status=None, prefix=CAPPED, **options))


@pytest.fixture
def made(tmp_path):
    return Synthetic(tmp_path / "c")


@pytest.mark.parametrize("piece", [b"a", b"a;"])
def test_a_gigabyte_line_in_a_small_gzip_file(tmp_path, piece):
    (tmp_path / "folded").write_bytes(gzip.compress(piece * MIB) * 1024)
    assert "4.0 MiB" in refusal("flame", tmp_path / "folded")


def test_a_folded_stack_of_a_million_frames():
    assert "8192" in refusal("flame", "-", input="a;" * 1_000_000 + "a 1\n")


def test_a_preset_without_an_end(made):
    with subprocess.Popen(["yes", "idle nap"], stdout=subprocess.PIPE) as endless:
        line = refusal("report", made.finish().path, "--preset", "/dev/stdin", stdin=endless.stdout)
    assert "1 MiB" in line


@pytest.mark.parametrize("command", ["report", "flame"])
def test_a_terabyte_of_zeros(tmp_path, command):
    (tmp_path / "zeros").touch()
    os.truncate(tmp_path / "zeros", TIB)
    assert str(tmp_path / "zeros") in refusal(command, tmp_path / "zeros")


def test_a_capture_with_a_stack_too_deep(made):
    made.wait(made.thread("deep"), MS, "again;" * 5000)
    assert "2048" in refusal("report", made.finish().path)


def test_a_capture_with_a_name_too_long(made):
    made.db.execute("INSERT INTO notes VALUES (1, zeroblob(?))", (80 * MIB,))
    assert "too big" in refusal("report", made.finish().path)


@pytest.mark.parametrize("flag", ["--stack-size", "--ring-size"])
def test_a_size_that_no_recording_can_have(flag):
    assert flag in refusal("record", flag, "100G", "--", "true")


def inflate(program, sizes):
    """Makes sections of an ELF file claim these sizes, and adds a hole for them to lie in."""
    image = bytearray(Path(program).read_bytes())
    table, count, names = struct.unpack_from("=Q12x2H", image, 40)
    (text,) = struct.unpack_from("Q", image, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        name = image[text + struct.unpack_from("I", image, header)[0]:].split(b"\0")[0].decode()
        if name in sizes:
            struct.pack_into("Q", image, header + 32, sizes[name])
    Path(program).write_bytes(image)
    os.truncate(program, len(image) + max(sizes.values()))


def test_a_sparse_program_whose_tables_claim_hundreds_of_megabytes(tmp_path):
    # By this name, its symbols are searched for an interpreter's.
    program = install("napper-one", tmp_path / "python3")
    inflate(program, {".strtab": 500 * MIB, ".eh_frame": 120 * MIB, ".debug_info": 900 * MIB})

    def peak_bytes(target):
        command = [WALLPROF, "record", "-o", tmp_path / "c", "--", target]
        _, status, usage = os.wait4(os.posix_spawn(WALLPROF, command, environment()), 0)
        assert status == 0
        return usage.ru_maxrss << 10

    assert peak_bytes(built("napper-one")) + 64 * MIB > peak_bytes(program)
    assert "nap_one" in wallprof("report", tmp_path / "c", "--format", "folded", "--idle").stdout
