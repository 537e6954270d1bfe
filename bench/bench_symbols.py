"""The memory that the names and lines of a very large program take."""

import os
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchlib import WALLPROF, Effort, Figure

# In the proportions of a large C++ server with its DWARF.
UNITS, FUNCTIONS_PER_UNIT = 4000, 250
NAME_BYTES, CODE_BYTES, DWARF_BYTES_PER_UNIT = 150, 150, 160_000
CALLED_UNITS = 400


def name_of(unit: int, number: int) -> str:
    word = f"unit{unit}_function{number}_".ljust(NAME_BYTES - 20, "x")
    return f"_ZN6server{len(word)}{word}Ev"


def unit_text(unit: int) -> str:
    """Its first function sleeps. Its DWARF is one entry, and a block in place of its types."""
    lines = [".text", f".Lstart{unit}:"]
    for number in range(FUNCTIONS_PER_UNIT):
        name = name_of(unit, number)
        lines.append(
            f".globl {name}\n.type {name}, @function\n{name}:\n.cfi_startproc\n"
            "push %rax\n.cfi_def_cfa_offset 16\nmov $1000, %edi\ncall usleep@PLT\n"
            f"pop %rax\n.cfi_def_cfa_offset 8\nret\n.skip {CODE_BYTES - 13}, 0xcc\n"
            f".cfi_endproc\n.size {name}, . - {name}"
        )
    lines.append(
        f'.Lend{unit}:\n.section .debug_info, "", @progbits\n'
        f".long 2f - 1f\n1: .short 4\n.long .Labbrev\n.byte 8, 1\n.long .Llines{unit}\n"
        f".quad .Lstart{unit}, .Lend{unit}\n.long {DWARF_BYTES_PER_UNIT}\n"
        f".skip {DWARF_BYTES_PER_UNIT}, 1\n2:\n"
        # A header of DWARF 3 with one file, then a row for each 5 bytes of code.
        f'.section .debug_line, "", @progbits\n.Llines{unit}: .long 2f - 1f\n1: .short 3\n'
        ".long 4f - 3f\n3: .byte 1, 1, -5, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0\n"
        f'.asciz "unit{unit}.cc"\n.byte 0, 0, 0, 0\n4: .byte 0, 9, 2\n.quad .Lstart{unit}\n'
        f".byte 1\n.skip {FUNCTIONS_PER_UNIT * CODE_BYTES // 5}, 86\n.byte 0, 1, 1\n2:"
    )
    return "\n".join(lines) + "\n"


def assemble(path: Path, text: str) -> Path:
    subprocess.run(["as", "--noexecstack", "-o", path], input=text, text=True, check=True)
    return path


def build_program(folder: Path) -> Path:
    # A unit with a line table, two addresses and a block.
    abbrev = '.section .debug_abbrev, "", @progbits\n.Labbrev:\n'
    abbrev += ".byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 1, 0x1c, 4, 0, 0, 0\n"
    calls = "".join(f"call {name_of(n, 0)}\n" for n in range(0, UNITS, UNITS // CALLED_UNITS))
    main = (
        ".globl main\n.type main, @function\nmain:\n.cfi_startproc\npush %rax\n"
        f".cfi_def_cfa_offset 16\n{calls}pop %rcx\nxor %eax, %eax\nret\n.cfi_endproc\n"
        ".size main, . - main\n"
    )
    objects = [assemble(folder / "main.o", main)]
    for first in range(0, UNITS, 100):
        text = abbrev + "".join(map(unit_text, range(first, first + 100)))
        objects.append(assemble(folder / f"{first}.o", text))
    subprocess.run(["gcc", "-fuse-ld=lld", "-o", folder / "server", *objects], check=True)
    for path in objects:
        path.unlink()
    return folder / "server"


def peak_mib(folder: Path, program: str | Path, *flags: str) -> float:
    command = [WALLPROF, "record", "-o", str(folder / "x.wallprof"), *flags, "--", str(program)]
    # Spawned by a small process: a child's peak starts at its parent's size.
    report = folder / "peak"
    subprocess.run(
        ["/usr/bin/time", "-f", "%M", "-o", report, *command], check=True, capture_output=True
    )
    return int(report.read_text()) / 1024


def units_with_lines(folder: Path) -> int:
    with closing(sqlite3.connect(folder / "x.wallprof")) as capture:
        query = "SELECT count(DISTINCT file) FROM lines WHERE file LIKE '%unit%.cc'"
        return int(capture.execute(query).fetchone()[0])


def bench_symbols(effort: Effort) -> Iterator[Figure]:
    if os.uname().machine != "x86_64":
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        program = build_program(folder)
        size = f"{program.stat().st_size / 1e9:.2f} GB"
        base = peak_mib(folder, "true")
        timed = ("--request", "server::unit0_function0_*")
        yield Figure("recording a small program", base, "MiB")
        for how, flags in (("recording", ()), ("timing a function of", timed)):
            added = peak_mib(folder, program, *flags) - base
            yield Figure(f"added by {how} a program of {size}", added, "MiB", at_most=150)
            found = units_with_lines(folder)
            yield Figure("  units whose lines it found", found, "", at_least=CALLED_UNITS)
