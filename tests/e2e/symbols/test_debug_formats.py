"""Lines and inlined functions from DWARF that is compressed, split off, or too large to copy."""

import os
import subprocess

import pytest
from native_builds import WORKLOADS, compiled
from stacks import run

pytestmark = pytest.mark.patient

SOURCES = ("native/inliner_main.c", "native/inliner.c")
FUNCTIONS = ("inner", "middle", "outer")


def line_of(function):
    lines = (WORKLOADS / SOURCES[1]).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// line of {function}"))


EXPECTED = [(function, line_of(function)) for function in FUNCTIONS]


def lines_of_nap(folder, program):
    rows = run(folder, program, flags=("--frequency", 1)).sql(
        """SELECT function, file, line FROM lines JOIN frames ON frames.id = frame
           WHERE frames.name = 'outer' ORDER BY lines.rowid"""
    )
    assert all(row["file"].endswith("/inliner.c") for row in rows)
    return [(row["function"], row["line"]) for row in rows]


def split_build(folder, compiler="gcc", *flags):
    for source in SOURCES:
        command = [compiler, "-O2", "-g", "-gsplit-dwarf", *flags, "-c", WORKLOADS / source]
        subprocess.run(command, cwd=folder, check=True)
    objects = ("inliner_main.o", "inliner.o")
    subprocess.run([compiler, "-o", "app", *objects], cwd=folder, check=True)
    return folder / "app"


@pytest.mark.parametrize("method", ["none", "zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_give_lines_and_inlined_functions(tmp_path, method):
    program = compiled(tmp_path, ("gcc", "-g"), *SOURCES)
    subprocess.run(["objcopy", f"--compress-debug-sections={method}", program], check=True)

    assert lines_of_nap(tmp_path, program) == EXPECTED


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -ffunction-sections"])
def test_split_units_give_inlined_functions(tmp_path, compiler, flags):
    assert lines_of_nap(tmp_path, split_build(tmp_path, compiler, *flags.split())) == EXPECTED


@pytest.mark.parametrize("compiler, version, packer", [("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")])
def test_a_package_of_split_units_gives_inlined_functions(tmp_path, compiler, version, packer):
    program = split_build(tmp_path, compiler, f"-gdwarf-{version}")
    units = sorted(tmp_path.glob("*.dwo"), reverse=True)
    subprocess.run([packer, "-o", f"{program}.dwp", *units], check=True)
    for unit in units:
        unit.unlink()

    assert lines_of_nap(tmp_path, program) == EXPECTED


@pytest.mark.parametrize("stand_in", ["fifo", "other unit"])
def test_what_is_not_the_split_unit_is_passed_over(tmp_path, stand_in):
    program = split_build(tmp_path)
    (tmp_path / "inliner.dwo").unlink()
    if stand_in == "fifo":
        os.mkfifo(tmp_path / "inliner.dwo")
    else:
        os.link(tmp_path / "inliner_main.dwo", tmp_path / "inliner.dwo")

    assert lines_of_nap(tmp_path, program) == [("outer", line_of("inner"))]


def test_sections_that_are_too_large_to_copy_give_the_same_lines(tmp_path):
    padding = tmp_path / "padding.s"
    padding.write_text(
        '.section .debug_str, "MS", @progbits, 1\n.fill 5000000, 1, 65\n.byte 0\n'
        '.section .note.GNU-stack, "", @progbits\n'
    )
    program = compiled(tmp_path, ("gcc", "-g"), padding, *SOURCES)

    assert program.stat().st_size > 5_000_000
    assert lines_of_nap(tmp_path, program) == EXPECTED
